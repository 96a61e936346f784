package kube

import "testing"

func TestWhatANodeGivesForOneGPU(t *testing.T) {
	const a100 = "NVIDIA-A100-SXM4-80GB"
	for _, c := range []struct {
		labels map[string]string
		want   string
	}{
		{map[string]string{nvidiaLabel: a100, "nvidia.com/mig.config": "all-disabled"}, ""},
		{map[string]string{nvidiaLabel: a100, "nvidia.com/mig.config": "all-1g.10gb", "nvidia.com/mig.strategy": "mixed"}, ""},
		{map[string]string{nvidiaLabel: a100, "nvidia.com/mig.config": "all-1g.10gb"}, "NVIDIA A100-SXM4-80GB MIG 1g.10gb"},
		{map[string]string{nvidiaLabel: a100 + "-MIG-3g.40gb"}, a100 + "-MIG-3g.40gb"},
		{map[string]string{nvidiaLabel: a100 + "-SHARED"}, a100 + "-SHARED"},
		{map[string]string{amdLabel: "AMD_Instinct_MI300X_VF", amdPartitionLabel: "spx_nps1"}, ""},
		{map[string]string{amdLabel: "AMD_Instinct_MI300X_OAM", amdPartitionLabel: "cpx_nps4"}, "AMD Instinct MI300X cpx_nps4"},
	} {
		if got := sliceOffered(c.labels); got != c.want {
			t.Errorf("%v gives %q, want %q", c.labels, got, c.want)
		}
	}
}

func preflightWantsWholeCards(s *space) {
	server := engine(TargetKubernetes, "mi300x")
	server.NodeSelector = map[string]string{"pool": s.Namespace}
	s.bed.AddNode(s.T, "amd-split", map[string]string{"pool": s.Namespace, amdLabel: "AMD_Instinct_MI300X_OAM", amdPartitionLabel: "cpx_nps4"},
		map[string]string{"amd.com/gpu": "64"})
	_, problems := s.preflight(server, Needs{})
	finds(s.T, problems, "no node has a whole MI300X: amd-split offers parts of GPUs (AMD Instinct MI300X cpx_nps4)")

	s.bed.AddNode(s.T, "amd-virtual", map[string]string{"pool": s.Namespace, amdLabel: "AMD_Instinct_MI300X_VF", amdPartitionLabel: "spx_nps1"},
		map[string]string{"amd.com/gpu": "8"})
	warnings, problems := s.preflight(server, Needs{})
	finds(s.T, warnings)
	finds(s.T, problems)
}
