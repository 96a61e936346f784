package gpu_test

import (
	"testing"

	"github.com/servebench/servebench/gpu"
)

func TestLookup(t *testing.T) {
	for name, want := range map[string]string{
		"A6000": "a6000", "a100": "a100", "A100-PCIe-40GB": "a100-pcie-40gb", "H100": "h100", "h200": "h200",
		"L40S": "l40s", "MI300X": "mi300x", "nvidia rtx a6000": "a6000", "a10": "", "": "",
	} {
		if card, ok := gpu.Lookup(name); card.Name != want || ok != (want != "") {
			t.Errorf("Lookup(%q) = %q, %v; want %q", name, card.Name, ok, want)
		}
	}
}

func TestCatalogIsACopy(t *testing.T) {
	gpu.Catalog()[0].Name = "changed"
	if _, ok := gpu.Lookup("changed"); ok {
		t.Error("a caller changed the catalog")
	}
}
