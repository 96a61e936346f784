package kube

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/servebench/servebench/internal/failure"
)

// finds wants exactly one warning or problem for each part, in order.
func finds[T any](t *testing.T, got []T, parts ...string) {
	t.Helper()
	if len(got) != len(parts) {
		t.Fatalf("got %d findings, want %d with %q:\n%q", len(got), len(parts), parts, fmt.Sprint(got))
	}
	for i, part := range parts {
		mentions(t, got[i], part)
	}
}

func (s *space) preflight(server Server, needs Needs) ([]string, []error) {
	return s.Preflight(s.T.Context(), s.run, server, needs)
}

func preflightReportsAllAtOnce(s *space) {
	s.addQuota("{requests.nvidia.com/gpu: 1, requests.cpu: 100}")
	s.run.Secrets, s.run.PullSecrets = []string{"keys"}, []string{"registry"}
	server := engine(TargetKServe, "h200")
	server.Count, server.Weights = 2, Weights{Claim: "models", Gated: true}
	warnings, problems := s.preflight(server, Needs{Tasks: true, S3: true})
	finds(s.T, warnings)
	finds(s.T, problems, "KServe is not installed", "no node has an H200", "no Secret keys", "no Secret registry", "no PersistentVolumeClaim models",
		"no credentials for S3", "no HF_TOKEN", "quota tight has 1 of 1 requests.nvidia.com/gpu free, and the run needs 2")

	_, problems = connectTo(s.T, s.bed.Kubeconfig, "absent").Preflight(s.T.Context(), newRun(), engine(TargetKubernetes, "a100"), Needs{})
	finds(s.T, problems, "no namespace absent")
}

// preflightPasses has every kind of manifest validated strictly, by KServe's own CRD when BENCH_SHARED_DATA has it.
func preflightPasses(s *space) {
	s.bed.AddNode(s.T, "amd", map[string]string{"amd.com/gpu.product-name": "AMD_Instinct_MI300X_OAM"}, map[string]string{"amd.com/gpu": "8"})
	s.bed.AddVolume(s.T, s.Namespace, "models")
	s.add(`{apiVersion: v1, kind: Secret, metadata: {name: mine}}`)
	s.run.Credentials = map[string]string{awsKeyID: "id", awsSecretKey: "key", hubToken: "token"}
	s.run.Secrets, s.run.PullSecrets = []string{"mine"}, []string{"mine"}
	s.run.Tolerations = []corev1.Toleration{{Key: "team", Operator: "Exists"}}
	s.run.Runner = Runner{Arch: runtime.GOARCH}
	for _, target := range []string{TargetKServe, TargetKubernetes} {
		for card, weights := range map[string]Weights{
			"a100": {S3: "s3://models/demo/", Bytes: 48e9}, "h100": {Hub: "org/demo@abc", Gated: true}, "mi300x": {Claim: "models", Path: "demo"}, "": {},
		} {
			server := engine(target, card, Reference("KEY"))
			server.Weights, server.SecretEnv = weights, map[string]string{"KEY": "hush"}
			server.Patch = object{"metadata": object{"annotations": object{"a": "b"}}, "spec": object{"runtimeClassName": "nvidia"}}
			warnings, problems := s.preflight(server, Needs{Tasks: true, Workers: 2, Servers: 2, S3: true})
			finds(s.T, warnings)
			finds(s.T, problems)
		}
	}
	s.holdsOnly()
}

func preflightPermissions(s *space) {
	s.add(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: few}, rules: [
  {apiGroups: ["", apps], resources: [configmaps, services, deployments], verbs: [create, get, list, patch]}]}`)
	s.add(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: few},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: few}, subjects: [{kind: ServiceAccount, name: few}]}`)
	s.Cluster = connectTo(s.T, s.bed.KubeconfigFor(s.T, s.Namespace, "few"), "")
	eventually(s.T, "the role", func() bool {
		_, err := list[meta](s.T.Context(), s.Cluster, configMaps, nil)
		return err == nil
	})
	s.run.Secrets = []string{"unreadable"}
	warnings, problems := s.preflight(engine(TargetKubernetes, "h200"), Needs{Tasks: true, S3: true})
	finds(s.T, problems, "you may not: delete configmaps; delete deployments; create, get, list, delete, patch jobs; list pods; delete services")
	finds(s.T, warnings, "logs", "nodes and their GPUs could not be checked", "Secret unreadable could not", "quota could not")
}

func preflightNodes(s *space) {
	s.bed.AddNode(s.T, "small", map[string]string{nvidiaLabel: "NVIDIA-L40S", "pool": "small"}, map[string]string{"nvidia.com/gpu": "1", "memory": "16Gi"})
	server := engine(TargetKubernetes, "l40s")
	check := func(needs Needs, parts ...string) []string {
		s.Helper()
		warnings, problems := s.preflight(server, needs)
		finds(s.T, problems, parts...)
		return warnings
	}
	eventually(s.T, "the node to lose its first taint", func() bool {
		found, err := get[corev1.Node](s.T.Context(), s.admin, nodes, "small")
		return err == nil && len(found.Spec.Taints) == 0
	})
	check(Needs{}, "small has 16Gi of memory and the pod needs 32Gi (see deploy.kubernetes.resources)")
	server.Resources = map[string]string{"memory": "8Gi"}
	check(Needs{})
	check(Needs{Servers: 2}, "GPUs for 1 of the 2 servers")

	taint := []byte(`{"spec": {"taints": [{"key": "team", "value": "a", "effect": "NoSchedule"}, {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}]}}`)
	_, err := s.admin.resource(nodes).Patch(s.T.Context(), "small", types.MergePatchType, taint, metav1.PatchOptions{})
	must(s.T, err)
	check(Needs{}, "taint team=a:NoSchedule")
	s.run.Tolerations = []corev1.Toleration{{Key: "team", Value: "a"}}
	check(Needs{})

	server.NodeSelector = map[string]string{"pool": "large"}
	check(Needs{}, "no node has all of the labels nvidia.com/gpu.product=NVIDIA-L40S,pool=large")
	server.NodeSelector = map[string]string{nvidiaLabel: "", "pool": "small"}
	finds(s.T, check(Needs{}), "cannot confirm")
	check(Needs{Tasks: true})
	check(Needs{Tasks: true, WorkerResources: map[string]string{"cpu": "200"}}, "has 128 of cpu and the pod needs 200")
	s.run.Runner = Runner{Arch: "riscv64"}
	check(Needs{Tasks: true}, "for bench's own Jobs, no node has all of the labels kubernetes.io/arch=riscv64")
}

func preflightAccess(s *space) {
	s.add(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {AWS_ACCESS_KEY_ID: a, AWS_SECRET_ACCESS_KEY: b}}`)
	s.add(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: listing}, secrets: [{name: keys}]}`)
	s.add(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: role, annotations: {eks.amazonaws.com/role-arn: arn}}}`)
	s.add(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: bare}}`)
	for _, c := range []struct {
		account, secret, endpoint string
		tasks                     bool
		warnings, problems        []string
	}{
		{problems: []string{"the pods have no credentials"}},
		{account: "listing", tasks: true},
		{account: "bare", warnings: []string{"the pods have no keys"}},
		{account: "role", tasks: true},
		{account: "absent", secret: "keys", problems: []string{"no ServiceAccount absent"}},
		{secret: "keys", tasks: true},
		{secret: "keys", endpoint: "http://localhost:9000", warnings: []string{"deploy.kubernetes.s3_endpoint"}},
	} {
		s.run.ServiceAccount, s.run.Secrets, s.run.Env = c.account, nil, map[string]string{awsEndpoint: c.endpoint}
		s.run.AccountKeys = s.FindAccountKeys(s.T.Context(), c.account)
		if c.secret != "" {
			s.run.Secrets = []string{c.secret}
		}
		server := engine(TargetKServe, "")
		server.Weights.S3 = "s3://models/demo/"
		warnings, problems := s.preflight(server, Needs{Tasks: c.tasks, S3: true})
		finds(s.T, warnings, c.warnings...)
		finds(s.T, problems, c.problems...)
	}

	s.run = newRun()
	s.run.Keep, s.run.Credentials = true, map[string]string{awsKeyID: "a", awsSecretKey: "b", awsToken: "c"}
	server := engine(TargetKServe, "")
	server.Weights.S3 = "s3://models/demo/"
	warnings, _ := s.preflight(server, Needs{S3: true})
	finds(s.T, warnings, "no lasting access to S3")
}

func karpenterIsNamed(s *space) {
	s.bed.AddNode(s.T, "pooled", map[string]string{"karpenter.sh/nodepool": "default"}, nil)
	const remedy = "`nvidia.com/gpu.product: NVIDIA-H200` in that NodePool's spec.template.metadata.labels"
	warnings, problems := s.preflight(engine(TargetKubernetes, "h200"), Needs{})
	finds(s.T, problems)
	finds(s.T, warnings, remedy)
	_, err := s.claim().Deploy(s.T.Context(), engine(TargetKubernetes, "h200"), nil, nil)
	mentions(s.T, err, remedy)
}

func preflightDryRun(s *space) {
	for want, container := range map[string]string{
		`Not found: "absent"`:     `volumeMounts: [{name: absent, mountPath: /absent}]`,
		"the Service that KServe": `ports: [{containerPort: 80}]`,
	} {
		server := engine(TargetKServe, "")
		server.Patch = parsed(s.T, `{spec: {containers: [{name: server, `+container+`}]}}`)
		_, problems := s.preflight(server, Needs{})
		finds(s.T, problems, want)
	}
	for _, target := range []string{TargetKubernetes, TargetKServe} {
		if target == TargetKServe && os.Getenv("BENCH_SHARED_DATA") == "" {
			continue // Only KServe's own CRD knows a pod's fields.
		}
		server := engine(target, "")
		server.Patch = object{"spec": object{"runtimeClasName": "nvidia"}}
		_, problems := s.preflight(server, Needs{})
		finds(s.T, problems, "runtimeClasName")
		s.same(errors.Is(problems[0], failure.ErrInput), true)
	}
}
