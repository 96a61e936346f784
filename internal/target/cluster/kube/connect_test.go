package kube

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/servebench/servebench/internal/failure"
)

func useKubeconfig(t *testing.T, content string) {
	path := filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	t.Setenv("KUBECONFIG", path)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
}

func twoContexts(server string) string {
	return fmt.Sprintf(`current-context: dev
clusters: [{name: c, cluster: {server: %q}}]
contexts: [{name: dev, context: {cluster: c}}, {name: prod, context: {cluster: c, namespace: perf}}]`, server)
}

func TestConnectFollowsTheKubeconfig(t *testing.T) {
	useKubeconfig(t, twoContexts("https://127.0.0.1:1"))
	for _, c := range [][3]string{{"", "", "dev default false"}, {"prod", "", "prod perf false"}, {"prod", "mine", "prod mine false"}} {
		got, err := Connect(c[0], c[1], nil)
		must(t, err)
		mentions(t, fmt.Sprintln(got.Context, got.Namespace, got.Inside), c[2])
	}
	for own, want := range map[string]bool{"127.0.0.1": true, "127.0.0.2": false} {
		t.Setenv("KUBERNETES_SERVICE_HOST", own)
		if got, err := Connect("", "a", nil); err != nil || got.Inside != want {
			t.Errorf("in a pod of the cluster at %s: %+v, %v", own, got, err)
		}
	}
}

func TestConnectNamesWhatIsWrong(t *testing.T) {
	for _, c := range [][3]string{
		{twoContexts("https://127.0.0.1:1"), "prd", `no context "prd" (it has: dev, prod)`},
		{"", "", "no Kubernetes cluster is chosen"},
		// A pod's own cluster is looked for again, and the current context is never taken for it.
		{"", "in-cluster", "no Kubernetes cluster is chosen"},
		{twoContexts("https://127.0.0.1:1"), "in-cluster", `no context "in-cluster"`},
		{"clusters: [", "", "cannot be read"},
	} {
		useKubeconfig(t, c[0])
		_, err := Connect(c[1], "", nil)
		if mentions(t, err, c[2]); !errors.Is(err, failure.ErrInput) {
			t.Errorf("%v is not marked as bad input", err)
		}
	}
}

func TestAClusterThatNeverAnsweredIsNotWaitedFor(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	useKubeconfig(t, twoContexts(server.URL))
	preflight := func() (*Cluster, []error) {
		c, err := Connect("", "", nil)
		must(t, err)
		_, problems := c.Preflight(t.Context(), newRun(), engine(TargetKServe, "a100"), Needs{})
		return c, problems
	}
	_, problems := preflight()
	finds(t, problems, "log in again")

	server.Close()
	c, problems := preflight()
	finds(t, problems, "context dev does not answer at "+server.URL)
	_, err := c.List(t.Context())
	mentions(t, err, "does not answer")
}
