package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/gpu/telemetry"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/retry"
)

const (
	cardPollInterval = 500 * time.Millisecond
	// strangerPatience is the wait for another program to leave a card. An engine that was just stopped takes seconds to.
	strangerPatience = 10 * time.Second
	// idleBytes is more than a desktop takes. Beyond it a card has a user, though a container may hide the process.
	idleBytes = 2 << 30
)

// CardPool lends this machine's cards, each to one server at a time.
type CardPool struct {
	list func() ([]telemetry.Device, error)

	mu sync.Mutex
	// leased holds each lent card as it was before the server took it, by UUID.
	leased map[string]telemetry.Device
}

// Lease is a server's hold on its cards.
type Lease struct {
	Devices  []telemetry.Device
	Warnings []string
	// Shared says that another process was on one of the cards.
	Shared  bool
	release func()
	list    func() ([]telemetry.Device, error)
	// settled holds each card's processes at the first look, by UUID.
	settled map[string][]int
}

// Newcomers warns of processes that have come to the cards since its first call, which is for when the server is ready.
// The driver's process ids need not be ours, so the server's own are known only by being there first.
func (l *Lease) Newcomers() (warnings []string) {
	devices, _ := l.list()
	for _, device := range devices {
		if !slices.ContainsFunc(l.Devices, func(leased telemetry.Device) bool { return leased.UUID == device.UUID }) {
			continue
		}
		before, seen := l.settled[device.UUID]
		if !seen {
			l.settled[device.UUID] = device.Processes
		} else if len(device.Processes) > len(before) {
			device.Processes = slices.DeleteFunc(slices.Clone(device.Processes), func(pid int) bool { return slices.Contains(before, pid) })
			warnings = append(warnings, sharedWarning(device))
		}
	}
	return warnings
}

// Release gives the cards back. It may be called again.
func (l *Lease) Release() { l.release() }

// NewCardPool takes the function that lists the cards, such as telemetry.Devices.
func NewCardPool(list func() ([]telemetry.Device, error)) *CardPool {
	return &CardPool{list: list, leased: map[string]telemetry.Device{}}
}

// Check reports whether the machine has count such cards, free or not.
func (p *CardPool) Check(card gpu.Card, count int) error {
	_, err := p.matching(card, max(count, 1))
	return err
}

// SeesCards reports whether the machine lists any card at all.
func (p *CardPool) SeesCards() bool {
	devices, err := p.list()
	return err == nil && len(devices) > 0
}

// Driver is the version of the cards' driver, or empty.
func (p *CardPool) Driver() string {
	if devices, _ := p.list(); len(devices) > 0 {
		return devices[0].Driver
	}
	return ""
}

// Acquire waits until count such cards are free, and says so once through waiting, which may be nil.
func (p *CardPool) Acquire(ctx context.Context, card gpu.Card, count int, waiting func(string)) (*Lease, error) {
	count = max(count, 1)
	for began := time.Now(); ctx.Err() == nil; {
		if lease, err := p.try(card, count, time.Since(began) >= strangerPatience); lease != nil || err != nil {
			return lease, err
		}
		if waiting != nil {
			waiting(fmt.Sprintf("waiting for %d x %s, in use by another process", count, card.Name))
			waiting = nil
		}
		_ = retry.Sleep(ctx, cardPollInterval) // the loop sees the context end
	}
	return nil, ctx.Err()
}

func (p *CardPool) matching(card gpu.Card, count int) ([]telemetry.Device, error) {
	if card.Vendor() == "amd" {
		return nil, failure.Input("target local picks only NVIDIA GPUs: for the %s, leave out deploy.gpus and set HIP_VISIBLE_DEVICES in deploy.env", card.Name)
	}
	all, err := p.list()
	if err != nil {
		return nil, failure.Input("deploy.gpus asks for %d x %s, and no GPU was found: %w", count, card.Name, err)
	}
	matching := slices.DeleteFunc(slices.Clone(all), func(d telemetry.Device) bool { return d.MIG || !strings.EqualFold(d.Name, card.NVMLName) })
	if len(matching) < count {
		return nil, failure.Input("deploy.gpus asks for %d x %s (%s), and this machine shows %s: change deploy.gpus, or CUDA_VISIBLE_DEVICES if it hides GPUs",
			count, card.Name, card.NVMLName, describeDevices(all))
	}
	return matching, nil
}

func describeDevices(devices []telemetry.Device) string {
	counts := map[string]int{}
	for _, device := range devices {
		if device.MIG {
			device.Name += " in MIG mode"
		}
		counts[device.Name]++
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		known := "not in the catalog; add it to gpus.yaml"
		if card, found := cards.Lookup(name); found {
			known = card.Name
		} else if gpu.IsSlice(name) {
			known = "a server gets only a slice of it; turn MIG off, or leave out deploy.gpus"
		}
		parts = append(parts, fmt.Sprintf("%d x %s (%s)", counts[name], name, known))
	}
	return cmp.Or(strings.Join(parts, ", "), "no card")
}

// try takes all the cards or none, so that two runs never wait for each other.
func (p *CardPool) try(card gpu.Card, count int, mayShare bool) (*Lease, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	devices, err := p.matching(card, count)
	if err != nil {
		return nil, err
	}
	lease, unlocks := &Lease{list: p.list, settled: map[string][]int{}}, []func(){}
	unlock := func() {
		for _, each := range unlocks {
			each()
		}
	}
	for _, device := range p.candidates(devices, count) {
		if _, ours := p.leased[device.UUID]; ours || len(lease.Devices) == count || !mayShare && inUse(device) {
			continue
		}
		switch release, err := lockCard(device.UUID); {
		case errors.Is(err, errCardLocked):
			continue
		case err != nil:
			lease.Warnings = append(lease.Warnings, fmt.Sprintf("another bench could take GPU %d during this run: %v", device.Index, err))
		default:
			unlocks = append(unlocks, release)
		}
		lease.Devices = append(lease.Devices, device)
		if inUse(device) {
			lease.Shared, lease.Warnings = true, append(lease.Warnings, sharedWarning(device))
		}
	}
	if len(lease.Devices) < count {
		unlock()
		return nil, nil
	}
	for _, device := range lease.Devices {
		p.leased[device.UUID] = device
	}
	lease.release = sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		unlock()
		for _, device := range lease.Devices {
			delete(p.leased, device.UUID)
		}
	})
	return lease, nil
}

// candidates puts idle cards first. It offers another program's card only if there would
// not be enough after our own servers end: a wait is better than a disturbed figure.
func (p *CardPool) candidates(devices []telemetry.Device, count int) []telemetry.Device {
	var idle, shared []telemetry.Device
	for _, device := range devices {
		if before, ours := p.leased[device.UUID]; ours {
			device = before
		}
		if inUse(device) {
			shared = append(shared, device)
		} else {
			idle = append(idle, device)
		}
	}
	if len(idle) >= count {
		return idle
	}
	slices.SortStableFunc(shared, func(a, b telemetry.Device) int { return cmp.Compare(a.UsedBytes, b.UsedBytes) })
	return append(idle, shared...)
}

func inUse(device telemetry.Device) bool {
	return len(device.Processes) > 0 || device.UsedBytes > idleBytes
}

func sharedWarning(device telemetry.Device) string {
	who := "another process"
	if len(device.Processes) > 0 {
		who += " (pid " + strings.Trim(fmt.Sprint(device.Processes), "[]") + ")"
	}
	return fmt.Sprintf("%s is on GPU %d (%s), of which %.1f GiB are taken, so the figures may be low and the gate will not compare them: end it, or hide the GPU with CUDA_VISIBLE_DEVICES",
		who, device.Index, device.Name, float64(device.UsedBytes)/(1<<30))
}
