package machine

import "testing"

func TestDescribeFindsCoresAndMemoryInBytes(t *testing.T) {
	if got := Describe(); got.Cores < 1 || got.MemoryBytes < 256<<20 || got.MemoryBytes > 1<<47 {
		t.Errorf("implausible machine: %+v", got)
	}
}
