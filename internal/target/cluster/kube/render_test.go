package kube

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	corev1 "k8s.io/api/core/v1"

	"github.com/servebench/servebench/internal/failure"
)

func parsed(t *testing.T, text string) (value object) {
	t.Helper()
	must(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

// renderedPod returns the pod's fields in the server's manifest.
func renderedPod(t *testing.T, run Run, server Server) object {
	t.Helper()
	text, err := Render(run, server)
	must(t, err)
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		if parsed(t, document)["kind"] == jobs.name {
			continue
		}
		for _, path := range [][]string{{"spec", "predictor"}, {"spec", "template", "spec"}} {
			if spec, ok := dig(parsed(t, document), path...).(object); ok {
				return spec
			}
		}
	}
	t.Fatalf("no pod in:\n%s", text)
	return nil
}

func hasFields(t *testing.T, got any, want string) {
	t.Helper()
	for key, value := range parsed(t, want) {
		if diff := cmp.Diff(value, dig(got, key)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", key, diff)
		}
	}
}

func TestPodAsksForItsCards(t *testing.T) {
	server := engine(TargetKServe, "mi300x")
	server.Count, server.Resources, server.Weights = 2, map[string]string{"memory": "100Gi"}, Weights{S3: "s3://models/demo", Bytes: 48e9}
	spec := renderedPod(t, newRun(), server)
	hasFields(t, spec, `{minReplicas: 1, maxReplicas: 1, enableServiceLinks: false, nodeSelector: {amd.com/gpu.product-name: AMD_Instinct_MI300X_OAM},
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: amd.com/gpu.compute-memory-partition, operator: NotIn,
    values: [dpx_nps1, dpx_nps2, dpx_nps4, dpx_nps8, tpx_nps1, tpx_nps2, tpx_nps4, tpx_nps8, qpx_nps1, qpx_nps2, qpx_nps4, qpx_nps8, cpx_nps1, cpx_nps2, cpx_nps4, cpx_nps8]}]}]}}},
  tolerations: [{key: amd.com/gpu, operator: Exists, effect: NoSchedule}],
  volumes: [{name: shm, emptyDir: {medium: Memory}}, {name: weights, emptyDir: {}}, {name: scratch, emptyDir: {}}]}`)
	hasFields(t, spec["initContainers"].([]any)[0], `{args: [runner, fetch, "s3://models/demo", /mnt/models]}`)
	hasFields(t, spec["containers"].([]any)[0], `{name: kserve-container, env: null, ports: [{name: http, containerPort: 8080, protocol: TCP}], livenessProbe: null, resources: {
  limits: {cpu: "8", memory: 100Gi, amd.com/gpu: "2"}, requests: {cpu: "8", memory: 100Gi, amd.com/gpu: "2", ephemeral-storage: 45Gi}}}`)
}

func TestOnePatchServesBothTargets(t *testing.T) {
	for _, target := range []string{TargetKServe, TargetKubernetes} {
		for _, name := range []string{"server", "kserve-container"} {
			const pod = `{enableServiceLinks: null, volumes: [{name: shm, hostPath: {path: /dev/shm}}], containers: [{name: proxy, image: p}, {name: NAME,
  env: [{name: B, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}, {name: C, $patch: delete}, {name: D, value: d}], resources: {limits: {cpu: 9}}}]}`
			whole := map[string]string{TargetKServe: "{spec: {predictor: " + pod + "}}", TargetKubernetes: "{spec: {template: {spec: " + pod + "}}}"}[target]
			for _, patch := range []string{"{spec: " + pod + "}", whole} {
				server := engine(target, "")
				server.Env, server.Patch = map[string]string{"A": "a", "B": "b", "C": "c"}, parsed(t, strings.Replace(patch, "NAME", name, 1))
				spec := renderedPod(t, newRun(), server)
				hasFields(t, spec, `{enableServiceLinks: null, volumes: [{name: shm, hostPath: {path: /dev/shm}}]}`)
				containers := spec["containers"].([]any)
				hasFields(t, containers[0], `{image: engine, resources: {limits: {cpu: 9, memory: 4Gi}, requests: {cpu: "4", memory: 4Gi}},
  env: [{name: A, value: a}, {name: B, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}, {name: D, value: d}]}`)
				hasFields(t, containers[1], `{name: proxy}`)
			}
		}
	}
}

func TestBadServersAreRefusedByName(t *testing.T) {
	patch := func(text string) func(*Server) { return func(s *Server) { s.Patch = parsed(t, text) } }
	for want, change := range map[string]func(*Server){
		`"env" is not one`:                 patch(`{env: []}`),
		`"spec" is not one`:                patch(`{spec: null}`),
		"change metadata.name":             patch(`{metadata: {name: other}, spec: {predictor: {}}}`),
		"change metadata.labels":           patch(`{metadata: {labels: null}, spec: {predictor: {}}}`),
		"change spec.predictor.maxReplica": patch(`{spec: {predictor: {maxReplicas: 3}}}`),
		"remove the container":             patch(`{spec: {containers: null}}`),
		"not a pod":                        patch(`{spec: {containers: [3]}}`),
		"resources.memory":                 func(s *Server) { s.Resources = map[string]string{"memory": "64GB"} },
		"deploy.kubernetes.image":          func(s *Server) { s.Image = "" },
		"within the volume":                func(s *Server) { s.Weights = Weights{Claim: "c", Path: "a/../.."} },
		"cannot name":                      func(s *Server) { s.Name = "7b" },
		"a name of 48 characters":          func(s *Server) { s.Name = strings.Repeat("a", 49) },
	} {
		server := engine(TargetKServe, "a100")
		change(&server)
		_, err := Render(newRun(), server)
		if mentions(t, err, want); !errors.Is(err, failure.ErrInput) {
			t.Errorf("%v is not marked as bad input", err)
		}
	}
}

func TestTextOfAPatchIsRenderedAsWritten(t *testing.T) {
	server := engine(TargetKubernetes, "")
	server.Patch = parsed(t, `{spec: {tolerations: [{key: " #-\n"}, {key: "\n\ta"}]}}`)
	hasFields(t, renderedPod(t, newRun(), server), `{tolerations: [{key: " #-\n"}, {key: "\n\ta"}]}`)
}

func TestTolerationsAreReadStrictly(t *testing.T) {
	got, err := ParseTolerations([]map[string]any{{"key": "team", "operator": "Exists", "tolerationSeconds": 60}})
	must(t, err)
	if diff := cmp.Diff([]corev1.Toleration{{Key: "team", Operator: "Exists", TolerationSeconds: new(int64(60))}}, got); diff != "" {
		t.Error(diff)
	}
	for want, fields := range map[string]object{`unknown field "efect"`: {"efect": "NoSchedule"}, "value of type string": {"value": true}} {
		_, err := ParseTolerations([]map[string]any{{}, fields})
		if mentions(t, err, "deploy.kubernetes.tolerations[1]", want); !errors.Is(err, failure.ErrInput) {
			t.Errorf("%v is not marked as bad input", err)
		}
	}
}

func TestRenderHidesEverySecret(t *testing.T) {
	run, server := newRun(), engine(TargetKubernetes, "h100", Reference("KEY"))
	run.Credentials, run.Runner = map[string]string{hubToken: "hush1"}, Runner{Link: linkTo("https://bucket/bench?hush2")}
	server.SecretEnv, server.Weights = map[string]string{"KEY": "hush3"}, Weights{Hub: "org/demo@abc"}
	text, err := Render(run, server, Task{Name: "stress", SecretEnv: map[string]string{"ORDER": "hush4"}})
	must(t, err)
	if strings.Contains(string(text), "hush") || strings.Count(string(text), "REDACTED") != 4 {
		t.Errorf("want four hidden values:\n%s", text)
	}
}

func TestEveryDownloadRequestsItsDisk(t *testing.T) {
	const size = 58 << 30
	for weights, want := range map[Weights]any{
		{Bytes: size}: "58Gi", {Bytes: size, S3: "s3://a/b/"}: "58Gi", {Bytes: size, Hub: "a/b@c"}: "116Gi", {Bytes: size, Claim: "models"}: nil,
	} {
		server := engine(TargetKServe, "h100")
		server.Weights = weights
		if got := dig(items(renderedPod(t, newRun(), server), "containers")[0], "resources", "requests", "ephemeral-storage"); got != want {
			t.Errorf("%+v requests %v, want %v", weights, got, want)
		}
	}
}

func TestPortsGetDistinctNames(t *testing.T) {
	server := engine(TargetKServe, "")
	server.Patch = parsed(t, `{spec: {containers: [{name: server, ports: [{containerPort: 81, name: http}, {containerPort: 82}]}]}}`)
	hasFields(t, items(renderedPod(t, newRun(), server), "containers")[0],
		`{ports: [{name: port-8080, containerPort: 8080, protocol: TCP}, {name: http, containerPort: 81}, {name: port-82, containerPort: 82}]}`)
}

func TestLongNamespaceIsBlamed(t *testing.T) {
	run := newRun()
	// With "-predictor-", these make the 63 characters of a host name's label.
	run.Name, run.Namespace = "mist-1a2b-v1", strings.Repeat("n", 40)
	_, err := Render(run, engine(TargetKServe, ""))
	must(t, err)
	run.Namespace += "n"
	_, err = Render(run, engine(TargetKServe, ""))
	mentions(t, err, "leaves the namespace 40 characters", "shorter deploy.kubernetes.namespace")
}

func TestWorkerResources(t *testing.T) {
	task := Task{Name: "profile", Resources: map[string]string{"cpu": "12"}}
	text, err := Render(newRun(), engine(TargetKubernetes, ""), task)
	if err != nil || strings.Count(string(text), `cpu: "12"`) != 2 {
		t.Errorf("the request and the limit are not both set: %v\n%s", err, text)
	}
	task.Resources["cpu"] = "many"
	if _, err := Render(newRun(), engine(TargetKubernetes, ""), task); err == nil || !strings.Contains(err.Error(), "worker_resources.cpu") {
		t.Errorf("got %v", err)
	}
}

func TestServiceNamesFitKServe(t *testing.T) {
	for id, want := range map[string]string{
		"mistral-24b_v2": "mistral-24b-v2", "7B.Chat_v1": "m-7b-chat-v1", "模型": "m",
		// From the Chaiverse submission pages.
		"chaiml-valentino-hazbin-_5035_v1": "chaiml-valentino-hazbin-5035-v1", "chaiml-pony-v4-gm4-31b-_30120_v1": "chaiml-pony-v4-gm4-31b-30120-v1",
	} {
		if got := ServiceName(id, "perf"); got != want {
			t.Errorf("%s gives %s, want %s", id, got, want)
		}
	}
	for _, namespace := range []string{"a", "default", strings.Repeat("n", 31)} {
		seen := map[string]bool{}
		for _, tail := range []string{"-a100_v1", "-h100_v1", "-h100_v2", "-h100_v1234"} {
			name := ServiceName("mistralai-mistral-small-24b-instruct-2501"+tail, namespace)
			predictor := name + "-profiler-predictor"
			if seen[name] || checkName(name) != nil || len("isvc."+predictor) > 63 || len(predictor+"-"+namespace) > 63 || !strings.HasSuffix(name, tail[6:]) {
				t.Errorf("%s will not do in namespace %s", name, namespace)
			}
			seen[name] = true
		}
	}
}
