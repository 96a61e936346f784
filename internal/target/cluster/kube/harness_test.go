package kube

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/dev/testbed/cluster"
)

// TestMain lets pods run this binary as `engine ADDRESS FOLDER WORDS...`.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "engine" {
		m.Run()
		return
	}
	http.Handle("/", http.FileServer(http.Dir(os.Args[2])))
	http.HandleFunc("/health", func(w http.ResponseWriter, _ *http.Request) {
		if gate := os.Getenv("READY_FILE"); gate != "" {
			if _, err := os.Stat(gate); err != nil {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}
	})
	http.HandleFunc("/words", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Join(os.Args[3:], "|")) })
	http.HandleFunc("/env/{name}", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, os.Getenv(r.PathValue("name"))) })
	http.HandleFunc("/say/{line}", func(_ http.ResponseWriter, r *http.Request) { fmt.Println(r.PathValue("line")) })
	fmt.Println("engine is listening")
	fmt.Println(http.ListenAndServe(os.Args[1], nil))
	os.Exit(1)
}

// runnerScript stands in for bench: it fetches by writing the source's name, and otherwise runs its argument.
const runnerScript = `#!/bin/sh
if [ "$1 $2" = "runner fetch" ]; then mkdir -p "$4"; printf %s "$3" > "$4/config.json"; echo fetched; exit; fi
exec sh -c "$1"
`

var testPace = pace{poll: 200 * time.Millisecond, settle: 2 * time.Second, stuck: 3 * time.Second, outage: 2 * time.Minute, lease: 5 * time.Minute}

// space is one test's namespace, in which bench has only the permissions of deploy/rbac.yaml.
type space struct {
	*testing.T
	*Cluster
	bed   *cluster.Cluster
	admin *Cluster
	run   Run
}

func newSpace(t *testing.T, bed *cluster.Cluster) *space {
	namespace := bed.Namespace(t)
	s := &space{T: t, bed: bed, admin: connectTo(t, bed.Kubeconfig, namespace), run: newRun()}
	rbac, err := os.ReadFile("../../../../deploy/rbac.yaml")
	must(t, err)
	own := strings.NewReplacer("namespace: servebench", "namespace: "+namespace, "servebench-nodes", "nodes-"+namespace)
	for document := range strings.SplitSeq(own.Replace(string(rbac)), "\n---\n") {
		s.add(document)
	}
	s.Cluster = connectTo(t, bed.KubeconfigFor(t, namespace, "servebench"), "")
	eventually(t, "the roles to take effect", func() bool {
		_, nodesErr := list[meta](t.Context(), s.Cluster, nodes, nil)
		_, podsErr := list[meta](t.Context(), s.Cluster, pods, nil)
		return nodesErr == nil && podsErr == nil
	})
	return s
}

func connectTo(t *testing.T, kubeconfig, namespace string) *Cluster {
	t.Helper()
	c, err := connect(&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}, "", namespace, nil)
	must(t, err)
	c.pace = testPace
	return c
}

func newRun() Run {
	return Run{Name: "demo-v1", SubmissionID: "demo_v1", UID: rand.Text(), Model: "org/Demo", Developer: "dev", Runner: Runner{Image: "runner"}}
}

func engine(target, card string, words ...string) Server {
	found, _ := gpu.Lookup(card)
	return Server{Target: target, Image: "engine", Command: append([]string{"engine", "0.0.0.0:8080", ModelDir}, words...), Card: found, ReadyTimeout: 2 * time.Minute}
}

// add creates an object as the administrator.
func (s *space) add(manifest string) {
	s.Helper()
	var item unstructured.Unstructured
	must(s.T, yaml.Unmarshal([]byte(manifest), &item))
	version, _ := schema.ParseGroupVersion(item.GetAPIVersion())
	resource, namespace := version.WithResource(strings.ToLower(item.GetKind())+"s"), s.admin.Namespace
	if strings.HasPrefix(item.GetKind(), "Cluster") || strings.HasSuffix(item.GetKind(), "WebhookConfiguration") {
		namespace = ""
	}
	_, err := s.bed.Dynamic.Resource(resource).Namespace(namespace).Create(s.T.Context(), &item, metav1.CreateOptions{FieldValidation: "Strict"})
	must(s.T, err)
}

func (s *space) claim() *Claim {
	s.Helper()
	claim, err := s.Claim(s.T.Context(), s.run)
	must(s.T, err)
	s.Cleanup(claim.stopRenewing)
	return claim
}

func (s *space) deploy(claim *Claim, server Server, log io.Writer) *Service {
	s.Helper()
	service, err := claim.Deploy(s.T.Context(), server, nil, log)
	must(s.T, err)
	s.Cleanup(service.Detach)
	return service
}

// serves asks the server through its Service.
func (s *space) serves(service *Service, path, want string) {
	s.Helper()
	var got []byte
	eventually(s.T, "the Service to answer "+path, func() bool {
		response, err := http.Get(s.bed.Ingress + "/" + s.Namespace + "/" + workloadName(service.plan.Server) + path)
		must(s.T, err)
		defer response.Body.Close()
		got, _ = io.ReadAll(response.Body)
		return response.StatusCode < 500
	})
	if string(got) != want {
		s.Errorf("%s gives %q, want %q", path, got, want)
	}
}

// made lists what bears bench's label, as the administrator sees it.
func (s *space) made() (names []string) {
	s.Helper()
	for _, k := range append([]kind{pods}, madeKinds...) {
		found, err := list[meta](s.T.Context(), s.admin, k, managedLabels())
		must(s.T, ignoreNotFound(err))
		for _, item := range found {
			names = append(names, k.name+"/"+item.Name)
		}
	}
	return names
}

func (s *space) holdsOnly(want ...string) {
	s.Helper()
	if got := s.made(); fmt.Sprint(got) != fmt.Sprint(want) {
		s.Errorf("the namespace holds %v, want %v", got, want)
	}
}

// transcript is a log and a list of statuses that a test may read while they grow.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *transcript) status(line string) { fmt.Fprintln(l, line) }

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *transcript) await(t *testing.T, part string) {
	t.Helper()
	eventually(t, part, func() bool { return strings.Contains(l.String(), part) })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mentions(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("no %q in: %v", part, got)
		}
	}
}
