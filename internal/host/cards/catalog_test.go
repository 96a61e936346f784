package cards

import (
	"math"
	"slices"
	"testing"

	"github.com/servebench/servebench/gpu"
)

func TestRegister(t *testing.T) {
	before := Catalog()
	t.Cleanup(func() { catalog = before })
	mine := gpu.Card{Name: "l4", NVMLName: "NVIDIA L4", MemoryBytes: 24 * gib}
	for _, bad := range []gpu.Card{
		{}, {Name: "../x", NVMLName: "X", MemoryBytes: gib}, {Name: "x", MemoryBytes: gib}, {Name: "x", NVMLName: "X", MemoryBytes: 24},
		{Name: "h100", HourlyPrice: -1}, {Name: "h100", Watts: math.NaN()}, {Name: "h100", Capability: "hopper"},
	} {
		if err := Register(mine, bad); err == nil || !slices.Equal(Catalog(), before) {
			t.Errorf("%+v: error %v, catalog %v", bad, err, Catalog())
		}
	}
	priced, _ := Lookup("h100")
	priced.HourlyPrice = 2.5
	if err := Register(mine, gpu.Card{Name: "H100", HourlyPrice: 2.5}); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]gpu.Card{"nvidia l4": mine, "h100": priced} {
		if got, _ := Lookup(name); got != want {
			t.Errorf("%s is %+v, want %+v", name, got, want)
		}
	}
}
