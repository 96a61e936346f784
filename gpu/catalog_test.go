package gpu

import (
	"testing"
)

func TestNodeLabelsAndVendors(t *testing.T) {
	for name, want := range map[string]string{
		"a6000": "nvidia NVIDIA-RTX-A6000", "a100": "nvidia NVIDIA-A100-SXM4-80GB", "h100": "nvidia NVIDIA-H100-80GB-HBM3", "mi300x": "amd AMD_Instinct_MI300X_OAM",
	} {
		if card, _ := Lookup(name); card.Vendor()+" "+card.NodeLabel() != want {
			t.Errorf("%s: %s %s, want %s", name, card.Vendor(), card.NodeLabel(), want)
		}
	}
}

func TestSlicesAreToldFromCards(t *testing.T) {
	for _, name := range []string{"NVIDIA A100-SXM4-80GB MIG 3g.40gb", "NVIDIA-H100-80GB-HBM3-MIG-1g.10gb", "Tesla-T4-SHARED", "AMD Instinct MI300X cpx_nps4"} {
		if !IsSlice(name) {
			t.Errorf("%s passes for a whole card", name)
		}
	}
	for _, card := range append(Catalog(), Card{NVMLName: "AMD Instinct MI300X VF"}) {
		if IsSlice(card.NVMLName) || IsSlice(card.NodeLabel()) {
			t.Errorf("%s passes for a slice", card.NVMLName)
		}
	}
}
