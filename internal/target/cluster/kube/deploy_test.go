package kube

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (s *space) same(got, want any) {
	s.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.Errorf("-want +got:\n%s", diff)
	}
}

func (s *space) scalesToZero() {
	ctx := s.T.Context()
	podsLeft := func() int {
		found, err := list[corev1.Pod](ctx, s.Cluster, pods, runLabels(s.run.UID))
		must(s.T, err)
		return len(slices.DeleteFunc(found, hasEnded))
	}
	s.same(s.ScaleToZero(ctx, "another-run") != nil, true)
	s.same(podsLeft(), 1)
	must(s.T, s.ScaleToZero(ctx, s.run.UID))
	s.same(podsLeft(), 0)
	must(s.T, s.ScaleToZero(ctx, s.run.UID))
}

func lifeOfADeployment(s *space) {
	ctx := s.T.Context()
	s.add(`{apiVersion: v1, kind: Secret, metadata: {name: mine}, stringData: {MINE: theirs}}`)
	s.run.Secrets, s.run.Credentials, s.run.Env = []string{"mine"}, map[string]string{hubToken: "hush"}, map[string]string{"PLAIN": "$(MINE) $$"}
	server := engine(TargetKubernetes, "a6000", "--key="+Reference("KEY"), "$(MINE)", "$$ $", "$"+Reference("KEY"))
	server.SecretEnv = map[string]string{"KEY": "sesame"}
	var log transcript
	s.run.Keep = true
	claim := s.claim()
	service := s.deploy(claim, server, &log)
	s.same(service.URL(), "http://demo-v1."+s.Namespace+".svc")
	s.same(service.Node, "a6000")
	s.same(service.GPUCounts, map[string]int{"NVIDIA RTX A6000": 1})
	s.serves(service, "/words", "--key=sesame|$(MINE)|$$ $|$sesame")
	s.serves(service, "/env/PLAIN", "$(MINE) $$")
	s.serves(service, "/env/MINE", "theirs")
	s.serves(service, "/env/HF_TOKEN", "hush")
	log.await(s.T, "engine is listening\n")

	service.Detach()
	must(s.T, claim.Keep(ctx))
	live, err := s.List(ctx)
	must(s.T, err)
	s.same(live, []Live{{Name: "demo-v1", SubmissionID: "demo_v1", UID: s.run.UID, Created: live[0].Created, Kept: true, Ready: true}})

	claim = s.claim()
	s.same(claim.Kept(), true)
	again := s.deploy(claim, server, nil)
	s.same(again.Pod, service.Pod)
	again.Detach()

	server.SecretEnv["KEY"] = "other"
	changed := s.deploy(claim, server, nil)
	s.serves(changed, "/words", "--key=other|$(MINE)|$$ $|$other")

	server.Name = s.run.Name + ProfilerSuffix
	s.deploy(claim, server, nil).Detach()
	must(s.T, claim.Remove(ctx, server.Name))
	must(s.T, claim.Remove(ctx, server.Name))
	s.same(len(changed.Died()), 0)

	s.scalesToZero()
	removed, err := s.Teardown(ctx, s.run.UID)
	must(s.T, err)
	s.same(removed, []string{"Job/demo-v1-deadline", "Deployment/demo-v1", "Service/demo-v1", "Secret/demo-v1-credentials", "Secret/demo-v1-env", "ConfigMap/demo-v1"})
	s.holdsOnly()
	removed, err = s.Teardown(ctx, s.run.UID)
	must(s.T, err)
	s.same(len(removed), 0)
	_, err = get[meta](ctx, s.admin, secrets, "mine")
	must(s.T, err)
}

func lifeOfAnInferenceService(s *space) {
	ctx := s.T.Context()
	s.run.Credentials = map[string]string{awsKeyID: "id", awsSecretKey: "key"}
	s.addQuota("{count/horizontalpodautoscalers.autoscaling: 0}")
	server := engine(TargetKServe, "a100")
	server.Count, server.Weights = 2, Weights{S3: "s3://models/demo", Bytes: 1 << 20}
	server.Patch = parsed(s.T, `{spec: {containers: [{name: server, ports: [{containerPort: 9090, name: metrics}, {containerPort: 9091}]}]}}`)
	claim := s.claim()
	service := s.deploy(claim, server, nil)
	s.same(service.URL(), "http://demo-v1-predictor."+s.Namespace+".svc.cluster.local")
	s.same(service.GPUCounts, map[string]int{"NVIDIA A100-SXM4-80GB": 2})
	s.serves(service, "/config.json", "s3://models/demo")

	service.Detach()
	s.scalesToZero()
	must(s.T, service.Stop(ctx))
	must(s.T, service.Stop(ctx))
	s.same(len(service.Died()), 0)
	s.holdsOnly("Job/demo-v1-deadline", "Secret/demo-v1-credentials", "ConfigMap/demo-v1")
	must(s.T, claim.Release(ctx))
	s.holdsOnly()

	s.add(`{apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None, ports: [{port: 80, targetPort: 8080}]}}`)
	for _, reported := range []string{"http://headless.ns.svc", "http://headless.ns.svc:8080"} {
		address, err := s.addressOf(ctx, "headless", reported)
		must(s.T, err)
		s.same(address, "http://headless.ns.svc:8080")
	}
}

func weightsArrive(s *space) {
	folder := filepath.Join(s.bed.AddVolume(s.T, s.Namespace, "models"), "a", "b")
	must(s.T, os.MkdirAll(folder, 0o700))
	must(s.T, os.WriteFile(filepath.Join(folder, "config.json"), []byte("on the volume"), 0o600))
	claim := s.claim()
	for _, target := range []string{TargetKubernetes, TargetKServe} {
		server := engine(target, "")
		server.Name, server.Weights = target+"-volume", Weights{Claim: "models", Path: "/a/b/"}
		service := s.deploy(claim, server, nil)
		s.serves(service, "/config.json", "on the volume")
		s.same(service.GPUCounts, map[string]int(nil))

		var log transcript
		server.Name, server.Weights = target+"-hub", Weights{Hub: "org/demo@abc"}
		s.serves(s.deploy(claim, server, &log), "/config.json", "org/demo@abc")
		log.await(s.T, "[fetch-weights] fetched\n")
	}
}

func deathIsNoticed(s *space) {
	claim := s.claim()
	death := func(service *Service) error {
		eventually(s.T, "the death", func() bool { return len(service.Died()) > 0 })
		return <-service.Died()
	}
	service := s.deploy(claim, engine(TargetKubernetes, ""), nil)
	s.bed.KillPod(s.T, s.Namespace, service.Pod)
	mentions(s.T, death(service), service.Pod, "out of memory", "engine is listening")

	service = s.deploy(claim, engine(TargetKubernetes, "", "another"), nil)
	must(s.T, s.admin.resource(pods).Delete(s.T.Context(), service.Pod, metav1.DeleteOptions{}))
	mentions(s.T, death(service), service.Pod)

	// While deaths are endured, the watch passes to the pod that takes over.
	service = s.deploy(claim, engine(TargetKubernetes, "", "endured"), nil)
	told := make(chan error, 8)
	end := service.Endure(func(death error) { told <- death })
	must(s.T, s.admin.resource(pods).Delete(s.T.Context(), service.Pod, metav1.DeleteOptions{}))
	eventually(s.T, "another pod", func() bool {
		service.mu.Lock()
		defer service.mu.Unlock()
		return len(told) > 0 && service.down == nil
	})
	must(s.T, end())
	mentions(s.T, <-told, service.Pod)
	s.same(len(told)+len(service.Died()), 0)
	all, err := list[corev1.Pod](s.T.Context(), s.admin, pods, service.plan.labels)
	must(s.T, err)
	heir := all[slices.IndexFunc(all, func(p corev1.Pod) bool { return p.Name != service.Pod })].Name
	s.bed.KillPod(s.T, s.Namespace, heir)
	mentions(s.T, death(service), heir)
}

// startFault is a way in which a server never becomes ready.
type startFault struct {
	arrange  func(*space, *Server)
	want     []string
	onKServe bool
}

func script(text string) func(*space, *Server) {
	return func(_ *space, server *Server) { server.Command = []string{"sh", "-c", text} }
}

var startFaults = map[string]startFault{
	"no such card": {func(_ *space, server *Server) { *server = engine(server.Target, "h200") },
		[]string{"no node has an H200", "NVIDIA-RTX-A6000"}, true},
	"too few cards": {func(_ *space, server *Server) { *server = engine(server.Target, "a100"); server.Count = 4 },
		[]string{"no node with an A100", "has 2 of nvidia.com/gpu and the pod needs 4"}, false},
	"failed pull": {func(_ *space, server *Server) { server.Image = "missing:1" },
		[]string{"missing:1 cannot be pulled", "deploy.kubernetes.image"}, true},
	"crash": {script("echo loading; echo no such flag >&2; exit 7"),
		[]string{"crash loop", "code 7", "loading\nno such flag"}, true},
	"clean exit":    {script("echo usage"), []string{"crash loop", "code 0", "usage"}, false},
	"out of memory": {script("exit 137"), []string{"out of memory", "4Gi", "deploy.kubernetes.resources.memory"}, false},
	"missing Secret": {func(s *space, _ *Server) { s.run.Secrets = []string{"absent"} },
		[]string{`secret "absent" not found`, "deploy.kubernetes.secrets"}, false},
	"missing account": {func(s *space, _ *Server) { s.run.ServiceAccount = "absent" },
		[]string{"refuses the pod", `"absent" not found`}, true},
	"failed download": {func(_ *space, server *Server) {
		server.Weights.Hub = "org/demo@abc"
		server.Patch = object{"spec": object{"initContainers": []any{object{"name": fetchContainer, "args": []any{"echo no such repo; exit 3"}}}}}
	}, []string{"fetch-weights exited with code 3", "no such repo"}, false},
	"download out of memory": {func(_ *space, server *Server) {
		server.Weights.Hub = "org/demo@abc"
		server.Patch = object{"spec": object{"initContainers": []any{object{
			"name": fetchContainer, "args": []any{"exit 137"}, "resources": object{"requests": object{"memory": "1Gi"}, "limits": object{"memory": "1Gi"}},
		}}}}
	}, []string{"fetch-weights ran out of memory", "a limit of 1Gi"}, false},
	"quota": {func(s *space, _ *Server) { s.addQuota("{limits.cpu: 1}") }, []string{"quota has no room", "limits.cpu=4"}, false},
	"slow start": {func(_ *space, server *Server) {
		server.Command, server.ReadyTimeout = []string{"sleep", "60"}, time.Second
	},
		[]string{"not ready after 1s", "deploy.ready_timeout"}, false},
}

func (f startFault) check(s *space, target string) {
	server := engine(target, "")
	f.arrange(s, &server)
	_, err := s.claim().Deploy(s.T.Context(), server, nil, nil)
	mentions(s.T, err, f.want...)
	if late := "not ready after"; err != nil && strings.Contains(err.Error(), late) && !strings.Contains(f.want[0], late) {
		s.Errorf("the fault was not reported early: %v", err)
	}
	s.holdsOnly("Job/demo-v1-deadline", "ConfigMap/demo-v1")
}

func (s *space) addQuota(hard string) { s.addQuotaNamed("tight", hard) }

func (s *space) addQuotaNamed(name, hard string) {
	s.add(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: ` + name + `}, spec: {hard: ` + hard + `}}`)
	eventually(s.T, "the quota's status", func() bool {
		found, _ := get[corev1.ResourceQuota](s.T.Context(), s.admin, quotas, name)
		return len(found.Status.Used) > 0
	})
}

// reconcileFailureEndsTheWait has KServe fail before there is a pod, and then with one that runs well.
func reconcileFailureEndsTheWait(s *space) {
	s.pace.settle, s.pace.stuck = time.Hour, time.Hour
	server, claim := engine(TargetKServe, ""), s.claim()
	server.Patch = parsed(s.T, `{spec: {containers: [{name: server, volumeMounts: [{name: absent, mountPath: /absent}]}]}}`)
	_, err := claim.Deploy(s.T.Context(), server, nil, nil)
	mentions(s.T, err, "KServe cannot make the service", `Not found: "absent"`)

	s.addQuota("{services: 0}")
	_, err = claim.Deploy(s.T.Context(), engine(TargetKServe, ""), nil, nil)
	mentions(s.T, err, "KServe cannot make the service", "exceeded quota")
}

func webhookIsDown(s *space) {
	name := s.Namespace + ".kserve-webhook-server.validator"
	s.add(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: ` + s.Namespace + `}, webhooks: [{
  name: ` + name + `, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: absent, namespace: ` + s.Namespace + `}},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ` + s.Namespace + `}},
  rules: [{apiGroups: [serving.kserve.io], apiVersions: [v1beta1], operations: [CREATE], resources: [inferenceservices]}]}]}`)
	var problems []error
	eventually(s.T, "the webhook to be asked", func() bool {
		_, problems = s.preflight(engine(TargetKServe, ""), Needs{})
		return len(problems) > 0
	})
	s.pace.outage = time.Hour
	_, err := s.claim().Deploy(s.T.Context(), engine(TargetKServe, ""), nil, nil)
	for _, err := range []error{problems[0], err} {
		mentions(s.T, err, "admission webhook "+name+" does not", "kserve-controller-manager")
	}
}

func busyCards(s *space) {
	server := engine(TargetKubernetes, "h100")
	server.Count = 2
	s.takesTurns(server, "every H100 is taken")
	s.givesUp(server, "every H100 is taken: no node has 2 free")
}

func busyQuota(s *space) {
	server := engine(TargetKubernetes, "")
	s.addQuota("{pods: 1}")
	s.takesTurns(server, "quota is used up")
	// Kubernetes' recount after the first pod's end can miss the second, and then stands for minutes. A new quota counts afresh.
	s.addQuotaNamed("fresh", "{pods: 1}")
	s.givesUp(server, "quota has no room")
}

// takesTurns queues behind a run that will end, and keeps its own service.
func (s *space) takesTurns(server Server, waiting string) {
	ctx := s.T.Context()
	first := s.claim()
	s.deploy(first, server, nil)

	s.run.Name, s.run.UID, s.run.Keep = "demo-v2", "second", true
	second, done := s.claim(), make(chan error, 1)
	var statuses transcript
	go func() {
		service, err := second.Deploy(ctx, server, statuses.status, nil)
		if err == nil {
			service.Detach()
		}
		done <- err
	}()
	statuses.await(s.T, waiting+"; waiting for demo-v1 to end")
	must(s.T, first.Release(ctx))
	must(s.T, <-done)
	must(s.T, second.Keep(ctx))
}

// givesUp does not wait behind a service that is kept.
func (s *space) givesUp(server Server, refusal string) {
	s.run.Name, s.run.UID = "demo-v3", "third"
	_, err := s.claim().Deploy(s.T.Context(), server, nil, nil)
	mentions(s.T, err, refusal)
}

func interruptLeavesNothing(s *space) {
	server, claim := engine(TargetKServe, ""), s.claim()
	server.Env = map[string]string{"READY_FILE": filepath.Join(s.TempDir(), "never")}
	ctx, cancel := context.WithCancel(s.T.Context())
	defer cancel()
	_, err := claim.Deploy(ctx, server, func(status string) {
		if strings.HasPrefix(status, "starting") {
			cancel()
		}
	}, nil)
	if !errors.Is(err, context.Canceled) {
		s.Errorf("got %v, want the interrupt", err)
	}
	must(s.T, claim.Release(ctx))
	s.holdsOnly()
}

// restartIsRiddenOut has one server running and one starting while the API server is away.
func restartIsRiddenOut(s *space) {
	var log, statuses transcript
	s.pace.stuck = usualPace.stuck
	claim := s.claim()
	running := s.deploy(claim, engine(TargetKubernetes, ""), &log)
	log.await(s.T, "engine is listening\n")

	gate, server, done := filepath.Join(s.TempDir(), "ready"), engine(TargetKServe, ""), make(chan error, 1)
	server.Name, server.Env = "late", map[string]string{"READY_FILE": gate}
	go func() {
		service, err := claim.Deploy(s.T.Context(), server, statuses.status, nil)
		if err == nil {
			service.Detach()
		}
		done <- err
	}()
	statuses.await(s.T, "starting on node")
	s.bed.RestartAPIServer(s.T, time.Second)
	must(s.T, os.WriteFile(gate, nil, 0o600))
	must(s.T, <-done)

	s.serves(running, "/say/afterwards", "")
	log.await(s.T, "afterwards")
	s.same(log.String(), "engine is listening\nafterwards\n")
	s.same(len(running.Died()), 0)
}
