package cluster

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/servebench/servebench/internal/dev/testbed"
)

var jobs = schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}

// TestMain lets pods run this binary as `file-server ADDRESS FOLDER`.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "file-server" {
		http.Handle("/", http.FileServer(http.Dir(os.Args[2])))
		http.HandleFunc("/endless", func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(w, r.Body)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		})
		fmt.Println(http.ListenAndServe(os.Args[1], nil))
		os.Exit(1)
	}
	m.Run()
}

// space is a test's namespace.
type space struct {
	*Cluster
	t    *testing.T
	name string
}

func (s space) add(resource schema.GroupVersionResource, manifest string) {
	s.t.Helper()
	var content object
	must(s.t, yaml.Unmarshal([]byte("# not JSON\n"+manifest), &content))
	s.create(s.t, resource, s.name, content)
}

// shows waits until the JSON of the namespace's objects holds every part.
func (s space) shows(resource schema.GroupVersionResource, parts ...string) {
	s.t.Helper()
	s.plane.await(s.t, resource.Resource, func() error {
		list, err := s.Dynamic.Resource(resource).Namespace(s.name).List(s.t.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, part := range parts {
			if all := string(encode(list)); !strings.Contains(all, part) {
				return fmt.Errorf("no %s in %s", part, all)
			}
		}
		return nil
	})
}

func (s space) wantLog(pod, query, want string) {
	s.t.Helper()
	if got, err := s.plane.get("/api/v1/namespaces/" + s.name + "/pods/" + pod + "/log?" + query); got != want {
		s.t.Errorf("the log of %s is %q (%v), want %q", pod, got, err, want)
	}
}

func (s space) wantServed(path, want string) {
	s.t.Helper()
	response, err := http.Get(s.Ingress + "/" + s.name + path)
	must(s.t, err)
	defer response.Body.Close()
	if got, _ := io.ReadAll(response.Body); string(got) != want {
		s.t.Errorf("%s gives %q, want %q", path, got, want)
	}
}

func TestCluster(t *testing.T) {
	testbed.Program(t, "curl", "run `apt-get install curl`")
	t.Setenv("OUTSIDE", "leaked")
	c := Start(t)
	image := t.TempDir()
	self, err := os.Executable()
	must(t, err)
	must(t, os.Symlink(self, filepath.Join(image, "file-server")))
	c.AddImage("files", image)
	for _, test := range []struct {
		name string
		run  func(space)
	}{
		{"a Job reaches a Service", jobReachesService}, {"the proxy streams", proxyStreams},
		{"failures", failures}, {"an account has no rights", accountHasNoRights},
		{"an InferenceService", inferenceService}, {"the API server restarts", apiServerRestarts},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(space{c, t, c.Namespace(t)}) })
	}
}

func jobReachesService(s space) {
	s.add(secrets, `{kind: Secret, metadata: {name: words}, stringData: {WORD: hello}}`)
	s.add(services, `{kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: http}]}}`)
	s.wantServed("/web/word", "no healthy upstream\n")
	s.add(deployments, `
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
      volumes: [{name: site, emptyDir: {}}]
      initContainers:
      - name: write
        image: shell
        command: [sh, -c, 'echo $(WORD) $NODE$OUTSIDE >/site/word']
        envFrom: [{secretRef: {name: words}}]
        env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
        volumeMounts: [{name: site, mountPath: /site}]
      containers:
      - name: serve
        image: files
        command: [file-server, "0.0.0.0:8080", /srv]
        ports: [{name: http, containerPort: 8080}]
        resources: {limits: {nvidia.com/gpu: 2}}
        startupProbe: {httpGet: {path: /word, port: http}}
        volumeMounts: [{name: site, mountPath: /srv}]`)
	s.shows(deployments, `"readyReplicas":1`)
	s.wantServed("/web/word", "hello h100\n")
	s.add(jobs, `
kind: Job
metadata: {name: fetch}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: fetch
        image: shell
        command: [sh, -c, 'echo $JOB_COMPLETION_INDEX `+"`curl -sS http://web.$(SPACE).svc/word` `curl -sS $(INGRESS)/$(SPACE)/web/word`"+` >/dev/termination-log']
        env:
        - {name: SPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: INGRESS, value: "`+s.Ingress+`"}`)
	s.shows(jobs, `"type":"Complete"`)
	s.shows(pods, `"message":"0 hello h100 hello h100\n"`, `"message":"1 hello h100 hello h100\n"`)
}

func proxyStreams(s space) {
	s.add(services, `{kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}`)
	s.add(pods, `
kind: Pod
metadata: {name: web, labels: {app: web}}
spec: {containers: [{name: main, image: files, command: [file-server, "0.0.0.0:8080", .], readinessProbe: {tcpSocket: {port: 8080}}}]}`)
	s.shows(pods, `"ready":true`)
	proxy, err := url.Parse(s.agent.proxy)
	must(s.t, err)
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}, Timeout: patience}
	for target, want := range map[string]string{
		"http://web." + s.name + ".svc.cluster.local/endless": "ping\n",
		s.Ingress: "pods of the test cluster reach only loopback and http://NAME.NAMESPACE.svc\n",
	} {
		response, err := client.Post(target, "text/plain", strings.NewReader("ping\n"))
		must(s.t, err)
		if got, err := bufio.NewReader(response.Body).ReadString('\n'); got != want {
			s.t.Errorf("%s begins with %q (%v), want %q", target, got, err, want)
		}
		response.Body.Close()
	}
}

func failures(s space) {
	for name, container := range map[string]string{
		"crash":    `image: shell, command: [sh, -c, 'echo first; echo broken; exit 3']`,
		"pull":     `image: missing, command: [sh]`,
		"program":  `image: shell, command: [file-server]`,
		"secret":   `image: shell, command: [sh], envFrom: [{secretRef: {name: absent}}]`,
		"too-many": `image: shell, command: [sh], resources: {limits: {nvidia.com/gpu: 3}}`,
		"killed":   `image: files, command: [file-server, "0.0.0.0:8080", .], readinessProbe: {tcpSocket: {port: 8080}}`,
	} {
		s.add(pods, `{kind: Pod, metadata: {name: `+name+`}, spec: {containers: [{name: main, `+container+`}]}}`)
	}
	s.shows(pods, "CrashLoopBackOff", `"exitCode":3`, "ImagePullBackOff", "StartError", `secret \"absent\" not found`,
		"Insufficient nvidia.com/gpu", `"ready":true`)
	s.KillPod(s.t, s.name, "killed")
	s.shows(pods, `"lastState":{"terminated":{"exitCode":137`, "OOMKilled", `"lastState":{"terminated":{"exitCode":3`)
	s.wantLog("crash", "previous=true&tailLines=1", "broken\n")
}

func accountHasNoRights(s space) {
	config, err := clientcmd.BuildConfigFromFlags("", s.KubeconfigFor(s.t, s.name, "nobody"))
	must(s.t, err)
	_, err = dynamic.NewForConfigOrDie(config).Resource(pods).Namespace(s.name).List(s.t.Context(), metav1.ListOptions{})
	if !apierrors.IsForbidden(err) {
		s.t.Errorf("listing pods: %v, want a refusal", err)
	}
}

func inferenceService(s space) {
	must(s.t, os.CopyFS(s.AddVolume(s.t, s.name, "disk"), fstest.MapFS{"tiny/weights": {Data: []byte("from a volume")}}))
	s.InstallKServe(s.t)
	for name, command := range map[string]string{"volume": `[file-server, "0.0.0.0:8080", /mnt/models]`, "broken": `[sh, -c, "echo No model found; exit 1"]`} {
		s.add(inferenceServices, `
kind: InferenceService
metadata: {name: `+name+`, annotations: {serving.kserve.io/deploymentMode: Standard}}
spec:
  predictor:
    minReplicas: 1
    volumes: [{name: weights, persistentVolumeClaim: {claimName: disk}}]
    containers:
    - name: kserve-container
      image: files
      command: `+command+`
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts: [{name: weights, mountPath: /mnt/models, subPath: tiny}]`)
	}
	s.shows(inferenceServices, "http://volume-predictor."+s.name+".svc.cluster.local", `"status":"True","type":"Ready"`, "BlockedByFailedLoad", "No model found")
	s.wantServed("/volume-predictor/weights", "from a volume")

	must(s.t, s.Dynamic.Resource(inferenceServices).Namespace(s.name).DeleteCollection(s.t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	s.shows(pods, `"items":[]`)
	s.shows(services, `"items":[]`)
}

func apiServerRestarts(s space) {
	const pod = `{kind: Pod, metadata: {name: %s}, spec: {restartPolicy: Never, containers: [{name: main, image: shell, command: [sh, -c, '%s']}]}}`
	s.add(pods, fmt.Sprintf(pod, "during", "sleep 1; echo done; exit 4"))
	s.shows(pods, `"startedAt"`)
	s.RestartAPIServer(s.t, time.Second)
	s.add(pods, fmt.Sprintf(pod, "after", "true"))
	s.shows(pods, `"phase":"Failed"`, `"exitCode":4`, `"phase":"Succeeded"`)
	s.wantLog("during", "follow=true", "done\n")
}

func TestRemount(t *testing.T) {
	mounts := map[string]string{"/mnt": "/a", "/mnt/models": "/b"}
	for given, want := range map[string]string{
		"/mnt/models":               "/b",
		"--model=/mnt/models/x":     "--model=/b/x",
		`cp "/mnt/x" /mnt/models-2`: `cp "/a/x" /a/models-2`,
		"s3://mnt/models /mnts x/y": "s3://mnt/models /mnts x/y",
		"http://host:80/mnt":        "http://host:80/mnt",
	} {
		if got := remount(given, mounts); got != want {
			t.Errorf("%q became %q, want %q", given, got, want)
		}
	}
}

func TestExpand(t *testing.T) {
	if got, want := expand("$(A) $$(A) $$$(A) $(B) $A $$ $(", map[string]string{"A": "$(A)x"}), "$(A)x $(A) $$(A)x $(B) $A $ $("; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
