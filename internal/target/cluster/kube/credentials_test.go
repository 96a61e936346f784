package kube

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/servebench/servebench/internal/dev/testbed"
)

func runningPodGetsRenewedKeys(s *space) {
	var current atomic.Value
	current.Store("first")
	s.pace.lease = 30 * time.Second
	s.run.Credentials = map[string]string{renewedKeys: "stale", hubToken: "hush"}
	s.run.RenewKeys = func(context.Context) (map[string]string, error) {
		return map[string]string{renewedKeys: current.Load().(string)}, nil
	}
	task := shell(`echo "$HF_TOKEN $BENCH_S3_KEYS"; for _ in $(seq 300); do grep second "$BENCH_S3_KEYS_FILE" && exit; sleep 0.2; done`)
	var log transcript
	must(s.T, s.claim().RunTask(s.T.Context(), task, func(status string) {
		if strings.HasPrefix(status, "running") {
			current.Store("second")
		}
	}, &log))
	s.same(log.String(), "hush first\nsecond\n")
}

func accountKeysReachThePods(s *space) {
	s.add(`{apiVersion: v1, kind: Secret, stringData: {awsAccessKeyID: id, awsSecretAccessKey: key}, metadata: {name: keys,
  annotations: {serving.kserve.io/s3-endpoint: "minio.store:9000", serving.kserve.io/s3-usehttps: "0", serving.kserve.io/s3-region: west}}}`)
	s.add(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}, secrets: [{name: absent}, {name: keys}]}`)
	s.run.ServiceAccount, s.run.AccountKeys = "reader", s.FindAccountKeys(s.T.Context(), "reader")
	s.same([]string{s.run.AccountKeys.Endpoint, s.run.AccountKeys.Region}, []string{"http://minio.store:9000", "west"})
	var log transcript
	must(s.T, s.claim().RunTask(s.T.Context(), shell(`echo "$AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY"`), nil, &log))
	s.same(log.String(), "id key\n")
}

func TestPodStartsAfterItsLinkHasLapsed(t *testing.T) {
	testbed.Program(t, "curl", "install curl")
	ctx, store := t.Context(), testbed.StartMinIO(t)
	connect := func(key string) *minio.Client {
		client, err := minio.New(strings.TrimPrefix(store.URL, "http://"), &minio.Options{Creds: credentials.NewStaticV4(store.AccessKey, key, ""), Region: store.Region})
		must(t, err)
		return client
	}
	const object = "team a/.runner/bench"
	client := connect(store.SecretKey)
	must(t, client.MakeBucket(ctx, "bench", minio.MakeBucketOptions{}))
	_, err := client.PutObject(ctx, "bench", object, strings.NewReader(runnerScript), int64(len(runnerScript)), minio.PutObjectOptions{})
	must(t, err)
	lapsed, err := connect("a key that is gone").PresignedGetObject(ctx, "bench", object, time.Hour, nil)
	must(t, err)

	role, err := credentials.NewSTSAssumeRole(store.URL, credentials.STSAssumeRoleOptions{AccessKey: store.AccessKey, SecretKey: store.SecretKey})
	must(t, err)
	temporary, err := role.GetWithContext(nil)
	must(t, err)
	identity := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(identity, []byte("the+pod"), 0o600))
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		layout := `{"AccessKeyId": "%s", "SecretAccessKey":"%s","Token":"%s","Expiration":"2100-01-01T00:00:00Z"}`
		if r.FormValue("WebIdentityToken") == "the+pod" && r.FormValue("RoleArn") == "arn:role/a" {
			layout = "<Credentials>\n<AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>\n  <SessionToken>%s</SessionToken></Credentials>"
		} else if r.Header.Get("Authorization") != "the+pod" {
			http.Error(w, "denied", http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, layout, temporary.AccessKeyID, temporary.SecretAccessKey, temporary.SessionToken)
	}))
	defer issuer.Close()

	boot := func(env ...string) string {
		command := exec.CommandContext(ctx, "sh", "-c", bootScript, "bench", "echo started")
		command.Env = append(env, "PATH="+os.Getenv("PATH"), "TMPDIR="+t.TempDir(), runnerURL+"="+lapsed.String(),
			fmt.Sprintf("BENCH_RUNNER_SHA256=%x", sha256.Sum256([]byte(runnerScript))))
		output, _ := command.CombinedOutput()
		return string(output)
	}
	mentions(t, boot(), "403", "cannot download bench")
	mentions(t, boot(awsKeyID+"="+store.AccessKey, awsSecretKey+"="+store.SecretKey), "started")
	mentions(t, boot("AWS_WEB_IDENTITY_TOKEN_FILE="+identity, "AWS_ROLE_ARN=arn:role/a", "AWS_ENDPOINT_URL_STS="+issuer.URL), "started")
	mentions(t, boot("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE="+identity, "AWS_CONTAINER_CREDENTIALS_FULL_URI="+issuer.URL), "started")
}
