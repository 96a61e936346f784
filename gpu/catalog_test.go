package gpu

import (
	"math"
	"slices"
	"testing"
)

func TestRegister(t *testing.T) {
	before := Catalog()
	t.Cleanup(func() { catalog = before })
	mine := Card{Name: "l4", NVMLName: "NVIDIA L4", MemoryBytes: 24 * gib}
	for _, bad := range []Card{
		{}, {Name: "../x", NVMLName: "X", MemoryBytes: gib}, {Name: "x", MemoryBytes: gib}, {Name: "x", NVMLName: "X", MemoryBytes: 24},
		{Name: "h100", HourlyPrice: -1}, {Name: "h100", Watts: math.NaN()}, {Name: "h100", Capability: "hopper"},
	} {
		if err := Register(mine, bad); err == nil || !slices.Equal(Catalog(), before) {
			t.Errorf("%+v: error %v, catalog %v", bad, err, Catalog())
		}
	}
	priced, _ := Lookup("h100")
	priced.HourlyPrice = 2.5
	if err := Register(mine, Card{Name: "H100", HourlyPrice: 2.5}); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]Card{"nvidia l4": mine, "h100": priced} {
		if got, _ := Lookup(name); got != want {
			t.Errorf("%s is %+v, want %+v", name, got, want)
		}
	}
}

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
