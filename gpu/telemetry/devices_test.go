package telemetry

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var standInCards = []Device{
	{0, "GPU-aaaa-0000", "NVIDIA H100 80GB HBM3", 81559 << 20, 70000 << 20, []int{}, "570.86.15", false},
	{1, "GPU-bbbb-1111", "NVIDIA H100 80GB HBM3", 81559 << 20, 70000 << 20, []int{4242, 4243}, "570.86.15", false},
}

func TestVisibleDevicesFollowCUDA(t *testing.T) {
	alike := []Device{{Index: 0, UUID: "GPU-a1"}, {Index: 1, UUID: "GPU-a2"}, {Index: 2, UUID: "GPU-b3"}}
	mixed := []Device{{Index: 0, UUID: "GPU-a1", Name: "slow"}, {Index: 1, UUID: "GPU-b2", Name: "fast"}}
	for _, c := range []struct {
		all      []Device
		list     string
		busOrder bool
		want     string
	}{
		{alike, "2,0", false, "[2 0]"}, {alike, " 1, 2,", false, "[1 2]"}, {alike, "0,2,-1,1", false, "[0 2]"},
		{alike, "GPU-b,GPU-a2", false, "[2 1]"}, {alike, "GPU-a", false, "hides every GPU"}, {alike, "", false, "hides every GPU"},
		{alike, "7,0", false, "hides every GPU"}, {alike, "1,GPU-a2", false, "twice"}, {alike, "MIG-1234", false, "MIG slice"},
		{mixed, "0", false, "CUDA_DEVICE_ORDER"}, {mixed, "1", true, "[1]"}, {mixed, "GPU-b2", false, "[1]"},
	} {
		devices, err := visible(c.all, c.list, c.busOrder)
		var indexes []int
		for _, d := range devices {
			indexes = append(indexes, d.Index)
		}
		if got := fmt.Sprint(indexes, err); !strings.Contains(got, c.want) {
			t.Errorf("%q gives %s, want %s", c.list, got, c.want)
		}
	}
}

func TestSMIListsCardsAndProcesses(t *testing.T) {
	dir, _ := filepath.Abs("testdata")
	t.Setenv("PATH", dir)
	got, err := smiDevices()
	if diff := cmp.Diff(standInCards, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestSMIFailuresNameTheirCause(t *testing.T) {
	for script, want := range map[string]string{
		"": "not on PATH",
		"echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18": "version mismatch",
		"echo 'No devices were found'":             "unreadable",
		"echo '0, GPU-a, GB10, [N/A], [N/A], 580'": "[{0 GPU-a GB10 0 0 [] 580 false}] <nil>",
		"case $1 in *mig.mode.current) echo 'GPU-a, Enabled';; *) echo '0, GPU-a, H100, 1, [N/A], 580';; esac": "580 true}] <nil>",
	} {
		dir := t.TempDir()
		t.Setenv("PATH", dir)
		if script != "" {
			if err := os.WriteFile(filepath.Join(dir, "nvidia-smi"), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		if got := fmt.Sprint(smiDevices()); !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", script, got, want)
		}
	}
}
