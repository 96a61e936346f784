//go:build cgo && linux

package telemetry

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxa100"
	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/results"
)

// mockDGX has eight cards that give memory, power and energy, as under MIG, and no more.
func mockDGX() *dgxa100.Server {
	dgx := dgxa100.New()
	for _, device := range dgx.Devices {
		d := device.(*dgxa100.Device)
		d.GetMemoryInfo_v2Func = func() (nvml.Memory_v2, nvml.Return) { return nvml.Memory_v2{}, nvml.ERROR_NOT_SUPPORTED }
		d.GetComputeRunningProcessesFunc = func() ([]nvml.ProcessInfo, nvml.Return) { return nil, nvml.ERROR_NO_PERMISSION }
		d.GetUtilizationRatesFunc = func() (nvml.Utilization, nvml.Return) { return nvml.Utilization{}, nvml.ERROR_NOT_SUPPORTED }
		d.GetPowerUsageFunc = func() (uint32, nvml.Return) { return 250_500, nvml.SUCCESS }
		d.GetTotalEnergyConsumptionFunc = func() (uint64, nvml.Return) { return 7_000_250, nvml.SUCCESS }
		d.GetClockInfoFunc = func(nvml.ClockType) (uint32, nvml.Return) { return 0, nvml.ERROR_NOT_SUPPORTED }
		d.GetTemperatureFunc = func(nvml.TemperatureSensors) (uint32, nvml.Return) { return 0, nvml.ERROR_NOT_SUPPORTED }
		d.GetCurrentClocksEventReasonsFunc = func() (uint64, nvml.Return) { return 0, nvml.ERROR_NOT_SUPPORTED }
	}
	return dgx
}

func TestALostCardHidesNoOtherAndUnsupportedFiguresAreNil(t *testing.T) {
	dgx := mockDGX()
	dgx.Devices[2].(*dgxa100.Device).GetUUIDFunc = func() (string, nvml.Return) { return "", nvml.ERROR_GPU_IS_LOST }
	d, err := startDriver(dgx)
	if err != nil {
		t.Fatal(err)
	}
	devices, err := d.devices()
	if err != nil || len(devices) != 7 || devices[2].Index != 3 || devices[2].MemoryBytes != 40<<30 {
		t.Fatal(devices, err)
	}
	sensor, err := d.sensor(devices[2].UUID)
	if err != nil {
		t.Fatal(err)
	}
	want := results.GPUReading{UUID: devices[2].UUID, MemoryBytes: new(0.0), PowerWatts: new(250.5), EnergyJoules: new(7000.25)}
	if diff := cmp.Diff(want, sensor.Read()); diff != "" {
		t.Error(diff)
	}
}

func TestACardInMIGModeIsMarked(t *testing.T) {
	dgx := mockDGX()
	dgx.Devices[1].(*dgxa100.Device).MigMode = nvml.DEVICE_MIG_ENABLE
	d, err := startDriver(dgx)
	if err != nil {
		t.Fatal(err)
	}
	if devices, err := d.devices(); err != nil || devices[0].MIG || !devices[1].MIG {
		t.Error(devices, err)
	}
}

func TestADriverThatDoesNotStartIsExplained(t *testing.T) {
	mismatched := mockDGX()
	mismatched.InitFunc = func() nvml.Return { return nvml.ERROR_LIB_RM_VERSION_MISMATCH }
	for want, library := range map[string]nvml.Interface{
		"no NVIDIA driver": nvml.New(nvml.WithLibraryPath(filepath.Join(t.TempDir(), "absent.so"))), "mismatch": mismatched,
	} {
		if _, err := startDriver(library); !strings.Contains(strings.ToLower(fmt.Sprint(err)), strings.ToLower(want)) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// The loader reads LD_LIBRARY_PATH only at start, so the stand-in is tested in a child process.
func TestThroughCgoOnAStandInDriver(t *testing.T) {
	gcc := testbed.Program(t, "gcc", "apt-get install gcc")
	testdata, _ := filepath.Abs("testdata")
	for kind, tests := range map[string][]string{
		"NEW_DRIVER": {"TestInsideTheStandIn", "TestCardsAgreeWithSMI"}, "OLD_DRIVER": {"TestInsideTheStandIn"},
	} {
		dir := t.TempDir()
		if out, err := exec.Command(gcc, "-shared", "-fPIC", "-D"+kind, "-o", filepath.Join(dir, "libnvidia-ml.so.1"), "testdata/nvml.c").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", "^("+strings.Join(tests, "|")+")$")
		child.Env = []string{"LD_LIBRARY_PATH=" + dir, "PATH=" + testdata, "STAND_IN=" + kind, "BENCH_GPU_CHECK=8s"}
		if out, err := child.CombinedOutput(); err != nil || strings.Count(string(out), "--- PASS") != len(tests) {
			t.Errorf("%s: %v\n%s", kind, err, out)
		}
	}
}

func TestInsideTheStandIn(t *testing.T) {
	if os.Getenv("STAND_IN") == "" {
		t.Skip("TestThroughCgoOnAStandInDriver runs this")
	}
	t.Setenv("PATH", "")
	t.Setenv(visibleVariable, "1")
	wantCard, want := standInCards[1], results.GPUReading{
		UUID: "GPU-aaaa-0000", Utilization: new(0.9), MemoryActivity: new(0.4), MemoryBytes: new(70000.0 * (1 << 20)), PowerWatts: new(300.0),
		SMClockMHz: new(1980.0), MemoryClockMHz: new(2619.0), Celsius: new(61.0), ClockEvents: new(uint64(0x4)),
	}
	sensor, err := Open(want.UUID)
	if err != nil {
		t.Fatal(err)
	}
	got := sensor.Read()
	if os.Getenv("STAND_IN") == "OLD_DRIVER" {
		wantCard.UsedBytes, *want.MemoryBytes, *want.ClockEvents = 70500<<20, 70500<<20, 0x20
	} else if want.EnergyJoules = got.EnergyJoules; got.EnergyJoules == nil {
		t.Error("no energy")
	}
	devices, err := Devices()
	if diff := cmp.Diff(want, got) + cmp.Diff([]Device{wantCard}, devices); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if _, err := Open("GPU-absent"); !strings.Contains(fmt.Sprint(err), `"GPU-absent" (Not Found)`) {
		t.Error(err)
	}
}
