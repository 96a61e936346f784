package kube

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/servebench/servebench/internal/dev/testbed"
)

func shell(text string) Task { return Task{Name: "stress", Args: []string{text}} }

func linkTo(address string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return address, nil }
}

func (s *space) exits(err error, code int, parts ...string) {
	s.Helper()
	if exit := new(ExitError); !errors.As(err, &exit) || exit.Code != code {
		s.Errorf("got %#v, want exit code %d", err, code)
	}
	mentions(s.T, err, parts...)
}

// taskRuns does so under the strictest Pod Security Standard, and after a killed run's Job.
func taskRuns(s *space) {
	ctx := s.T.Context()
	restricted := []byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)
	_, err := s.admin.resource(namespaces).Patch(ctx, s.Namespace, types.MergePatchType, restricted, metav1.PatchOptions{})
	must(s.T, err)
	claim := s.claim()
	leftover, err := planTask(claim.current(), shell("sleep 60"))
	must(s.T, err)
	must(s.T, claim.put(ctx, leftover.manifests...))

	var log transcript
	task := shell(`echo "$JOB_COMPLETION_INDEX $(echo "$ORDER")"; touch "$TMPDIR/a" "$HOME/b" && printf unended`)
	task.SecretEnv, task.DiskBytes = map[string]string{"ORDER": "go $(HOME)"}, 1<<20
	must(s.T, claim.RunTask(ctx, task, nil, &log))
	s.same(log.String(), "0 go $(HOME)\nunended\n")
	s.exits(claim.RunTask(ctx, shell("echo too slow; exit 1"), nil, nil), 1, "too slow")
	s.holdsOnly("Job/demo-v1-deadline", "ConfigMap/demo-v1")

	must(s.T, claim.put(ctx, leftover.manifests...))
	must(s.T, claim.Keep(ctx))
	s.holdsOnly("ConfigMap/demo-v1")
}

func stockImageFetchesBench(s *space) {
	testbed.Program(s.T, "curl", "install curl")
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "a=1&signature=$x" {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = w.Write([]byte(runnerScript))
	}))
	defer bucket.Close()
	good := Runner{Link: linkTo(bucket.URL + "/bench?a=1&signature=$x"), SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(runnerScript))), Arch: runtime.GOARCH}
	ctx, claim := s.T.Context(), s.claim()
	var log transcript
	claim.SetRunner(good)
	must(s.T, claim.RunTask(ctx, shell(`echo "ran $BENCH_RUNNER_URL."`), nil, &log))
	s.same(log.String(), "ran .\n")

	claim.SetRunner(Runner{Link: good.Link, SHA256: strings.Repeat("0", 64)})
	s.exits(claim.RunTask(ctx, shell("true"), nil, nil), 3, "not the one that was uploaded")
	claim.SetRunner(Runner{Link: linkTo(bucket.URL), SHA256: good.SHA256})
	s.exits(claim.RunTask(ctx, shell("true"), nil, nil), 3, "403", "deploy.kubernetes.s3_endpoint")
}

func lostWorkerLeavesTheOthers(s *space) {
	gate := filepath.Join(s.TempDir(), "gate")
	task := shell(`echo hello; case $JOB_COMPLETION_INDEX in 0) until [ -d "$GATE" ]; do sleep 0.2; done; sleep 2; echo finished;; 1) exit 9;; 2) exec sleep 60;; esac`)
	task.Workers, task.SecretEnv = 3, map[string]string{"GATE": gate}
	var log transcript
	must(s.T, s.claim().RunTask(s.T.Context(), task, func(status string) {
		if strings.Contains(status, "worker 1 exited with code 9") {
			must(s.T, os.MkdirAll(gate, 0o700))
		}
	}, &log))
	mentions(s.T, "\n"+log.String(), "\nhello\n", "\nfinished\n", "\n[worker 2] hello\n")
	s.same(strings.Count(log.String(), "[worker 1] hello"), 1)
	s.holdsOnly("Job/demo-v1-deadline", "ConfigMap/demo-v1")
}

func taskFaults(s *space) {
	ctx, claim := s.T.Context(), s.claim()
	whenRunning := func(act func()) func(string) {
		return func(status string) {
			if strings.HasPrefix(status, "running") {
				act()
			}
		}
	}
	s.exits(claim.RunTask(ctx, shell("exit 137"), nil, nil), 137, "out of memory", "8Gi")

	err := claim.RunTask(ctx, shell("exec sleep 60"), whenRunning(func() {
		must(s.T, s.admin.resource(pods).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	}), nil)
	if err == nil || errors.As(err, new(*ExitError)) {
		s.Errorf("a deleted pod gave %#v, want an error that is not bench's own exit", err)
	}

	interrupted, cancel := context.WithCancel(ctx)
	defer cancel()
	s.same(errors.Is(claim.RunTask(interrupted, shell("exec sleep 60"), whenRunning(cancel), nil), context.Canceled), true)

	claim.SetRunner(Runner{Image: "missing"})
	mentions(s.T, claim.RunTask(ctx, shell("true"), nil, nil), "cannot be pulled", "deploy.kubernetes.runner_image")
	s.addQuota("{pods: 0}")
	mentions(s.T, claim.RunTask(ctx, shell("true"), nil, nil), "quota has no room")
	s.holdsOnly("Job/demo-v1-deadline", "ConfigMap/demo-v1")
}
