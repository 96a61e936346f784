package local_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/gpu/telemetry"
	"github.com/servebench/servebench/internal/target/local"
)

// machine has an H100 with another program on it, two idle ones, and a card outside the catalog.
func machine() func() ([]telemetry.Device, error) {
	const h100 = "NVIDIA H100 80GB HBM3"
	return func() ([]telemetry.Device, error) {
		return []telemetry.Device{
			{UUID: "busy", Name: h100, Processes: []int{42}, UsedBytes: 3 << 30},
			{Index: 1, UUID: "a", Name: h100}, {Index: 2, UUID: "t4", Name: "Tesla T4"}, {Index: 3, UUID: "b", Name: h100},
		}, nil
	}
}

func acquire(t *testing.T, pool *local.CardPool, count int, want string) *local.Lease {
	t.Helper()
	lease, err := pool.Acquire(t.Context(), card("h100"), count, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(lease.Release)
	var got []string
	for _, device := range lease.Devices {
		got = append(got, device.UUID)
	}
	if warned := strings.Contains(strings.Join(lease.Warnings, ""), "(pid 42) is on GPU 0"); strings.Join(got, " ") != want || warned != strings.Contains(want, "busy") || lease.Shared != warned {
		t.Errorf("leased %v with warnings %q, want %s", got, lease.Warnings, want)
	}
	return lease
}

func TestAnIdleCardIsWorthTheWait(t *testing.T) {
	pool := local.NewCardPool(machine())
	synctest.Test(t, func(t *testing.T) {
		first, second := acquire(t, pool, 1, "a"), acquire(t, pool, 1, "b")
		time.AfterFunc(time.Minute, second.Release)
		third := acquire(t, pool, 1, "b")
		second.Release() // must not free the third's card
		first.Release()
		time.AfterFunc(time.Minute, third.Release)
		began := time.Now()
		acquire(t, pool, 3, "a b busy")
		if waited := time.Since(began); waited < time.Minute {
			t.Errorf("waited %s", waited)
		}
	})
}

func TestPoolsOfTwoProcessesShareTheCards(t *testing.T) {
	list := machine()
	ours, theirs := local.NewCardPool(list), local.NewCardPool(list)
	synctest.Test(t, func(t *testing.T) {
		held := acquire(t, theirs, 1, "a")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var said []string
		_, err := ours.Acquire(ctx, card("h100"), 2, func(text string) { said = append(said, text) })
		if !errors.Is(err, context.DeadlineExceeded) || len(said) != 1 {
			t.Errorf("%v, after saying %q", err, said)
		}
		acquire(t, theirs, 1, "b").Release() // the one that waited held nothing
		held.Release()
		acquire(t, ours, 2, "a b")
	})
}

func TestRunnersWithFoldersOfTheirOwnTakeDifferentCards(t *testing.T) {
	for _, want := range []string{"a", "b"} {
		t.Setenv("TMPDIR", t.TempDir())
		acquire(t, local.NewCardPool(machine()), 1, want)
	}
}

func TestMissingCardsAreExplained(t *testing.T) {
	pool := local.NewCardPool(machine())
	if err := pool.Check(card("h100"), 3); err != nil {
		t.Error(err)
	}
	wantError(t, pool.Check(card("h100"), 4), "4 x h100", "3 x NVIDIA H100 80GB HBM3 (h100), 1 x Tesla T4 (not in the catalog")
	wantError(t, pool.Check(card("mi300x"), 1), "HIP_VISIBLE_DEVICES")
	_, err := pool.Acquire(t.Context(), card("a100"), 1, nil)
	wantError(t, err, "1 x a100")
	bare := local.NewCardPool(func() ([]telemetry.Device, error) { return nil, errors.New("no driver") })
	wantError(t, bare.Check(card("a100"), 1), "no driver")
	split := local.NewCardPool(func() ([]telemetry.Device, error) {
		return []telemetry.Device{{UUID: "a", Name: "NVIDIA H100 80GB HBM3", MIG: true}}, nil
	})
	wantError(t, split.Check(card("h100"), 1), "in MIG mode", "turn MIG off")
}

func TestAProcessThatLeavesIsWaitedForAndOneThatComesIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, processes := time.Now(), []int{7}
		pool := local.NewCardPool(func() ([]telemetry.Device, error) {
			if since := time.Since(began); since > 3*time.Second && since < time.Minute {
				processes = nil
			}
			return []telemetry.Device{{UUID: "a", Name: "NVIDIA H100 80GB HBM3", Processes: processes}}, nil
		})
		lease := acquire(t, pool, 1, "a")
		time.Sleep(time.Minute)
		for _, step := range []struct {
			processes []int
			want      string
		}{{[]int{8, 9}, ""}, {[]int{8, 9}, ""}, {[]int{8, 9, 10}, "(pid 10)"}} {
			processes = step.processes
			if got := strings.Join(lease.Newcomers(), ""); !strings.Contains(got, step.want) || (got == "") != (step.want == "") {
				t.Errorf("with the processes %v it says %q, want %q", processes, got, step.want)
			}
		}
	})
}
