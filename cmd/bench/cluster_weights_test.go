package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/servebench/servebench/internal/dev/testbed"
)

// confine PREFIX replaces the script's S3 keys with temporary ones that reach only that prefix of the bucket.
// It leaves their secret in $CONFINED.
func confineCommand(store *testbed.MinIO) scriptCommand {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		policy := fmt.Sprintf(`{"Version": "2012-10-17", "Statement": [
  {"Effect": "Allow", "Action": ["s3:*"], "Resource": ["arn:aws:s3:::bench/%s/*"]},
  {"Effect": "Allow", "Action": ["s3:ListBucket"], "Resource": ["arn:aws:s3:::bench"], "Condition": {"StringLike": {"s3:prefix": ["%[1]s/*"]}}}]}`, args[0])
		role, err := credentials.NewSTSAssumeRole(store.URL, credentials.STSAssumeRoleOptions{AccessKey: store.AccessKey, SecretKey: store.SecretKey, Policy: policy})
		ts.Check(err)
		keys, err := role.GetWithContext(nil)
		ts.Check(err)
		ts.Check(os.WriteFile(ts.MkAbs("keys.json"), fmt.Appendf(nil, `{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": %q, "SessionToken": %q, "Expiration": %q}`,
			keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, keys.Expiration.Format(time.RFC3339)), 0o600))
		ts.Check(os.WriteFile(ts.MkAbs("aws-config"), []byte("[default]\ncredential_process = cat "+ts.MkAbs("keys.json")+"\n"), 0o600))
		ts.Setenv("CONFINED", keys.SecretAccessKey)
		ts.Setenv("AWS_CONFIG_FILE", ts.MkAbs("aws-config"))
		ts.Setenv("AWS_ACCESS_KEY_ID", "")
		ts.Setenv("AWS_SECRET_ACCESS_KEY", "")
	}
}

// damage PREFIX changes the last byte of the weights under a prefix of the bucket, and nothing else about them.
func damageCommand(t *testing.T, store *testbed.MinIO) scriptCommand {
	client := storeClient(t, store)
	return func(ts *testscript.TestScript, _ bool, args []string) {
		for entry := range client.ListObjects(t.Context(), "bench", minio.ListObjectsOptions{Prefix: args[0], Recursive: true}) {
			if ts.Check(entry.Err); !strings.HasSuffix(entry.Key, ".safetensors") {
				continue
			}
			object, err := client.GetObject(t.Context(), "bench", entry.Key, minio.GetObjectOptions{})
			ts.Check(err)
			info, err := object.Stat()
			ts.Check(err)
			content, err := io.ReadAll(object)
			ts.Check(err)
			content[len(content)-1] ^= 1
			_, err = client.PutObject(t.Context(), "bench", entry.Key, bytes.NewReader(content), info.Size, minio.PutObjectOptions{UserMetadata: info.UserMetadata})
			ts.Check(err)
		}
	}
}
