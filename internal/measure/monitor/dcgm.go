package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/results"
)

const (
	sourceDCGM = "dcgm"
	// sourceSimulated is the simulator's exporter, whose values are as fresh as NVML's.
	sourceSimulated = "simulated"
	dcgmInterval    = time.Second
	// dcgmBlind is the longest time between two scrapes that still dates a refresh seen at the second.
	dcgmBlind = 2 * dcgmInterval
	// usualRefresh is the exporter's default, which is assumed until two refreshes have been seen.
	usualRefresh = 30 * time.Second
)

// exportedCard is a card as one scrape showed it.
type exportedCard struct {
	card
	state results.GPUReading
}

// dcgmWatch tells the exporter's refreshes from its repetitions of stored values.
type dcgmWatch struct {
	// chosen holds numbers or UUIDs, or "all".
	chosen         []string
	pod, namespace string
	// cards are those of the first scrape that showed any.
	cards   []card
	history map[string]*cardHistory
}

type cardHistory struct {
	state            results.GPUReading
	scraped, changed time.Time
	// counts is set once the energy counter has moved.
	counts bool
}

func (m *Monitor) watchDCGM(ctx context.Context, searched func()) {
	defer searched()
	address, err := url.Parse(m.options.DCGMURL)
	if err != nil || address.Host == "" {
		m.note(topicOff, "GPU telemetry is off: deploy.dcgm_url is not an address; write it as http://NODE:9400")
		return
	}
	w := &dcgmWatch{chosen: m.options.Devices, pod: m.options.Pod, namespace: m.options.Namespace, history: map[string]*cardHistory{}}
	if address.Fragment != "" {
		w.chosen = strings.Split(strings.ReplaceAll(address.Fragment, " ", ""), ",")
	}
	if address.Fragment = ""; strings.Trim(address.Path, "/") == "" {
		address.Path = "/metrics"
	}
	wanted := map[string]bool{}
	for _, field := range dcgmFields {
		wanted[dcgmField+field.name] = true
	}
	s := m.newScraper(address.String(), nil, nil, wanted)
	defer s.close()
	for {
		found, err := s.scrape(ctx)
		if err == nil {
			err = m.addDCGMReadings(w, found)
		}
		switch {
		case err == nil:
			// The exporter learns of a new pod only at a refresh.
			m.withdraw(topicOff)
		case ctx.Err() != nil:
			return
		case w.cards == nil:
			m.note(topicOff, "GPU telemetry is off: dcgm-exporter at %s: %v; check deploy.dcgm_url", address.Host, err)
		default:
			m.locked(func() { m.gpuTrouble = err })
		}
		searched()
		interval := dcgmInterval
		if simulated(w.cards) {
			interval = about(nvmlInterval)
		}
		if !m.pause(ctx, interval) {
			return
		}
	}
}

func (m *Monitor) addDCGMReadings(w *dcgmWatch, found page) error {
	exported, err := w.choose(found)
	if err != nil {
		return err
	}
	var cards []card
	for _, e := range exported {
		cards = append(cards, e.card)
	}
	if w.cards == nil {
		w.cards = cards
		m.locked(func() { m.cards = cards })
	} else if !slices.Equal(cards, w.cards) {
		return errors.New("it now shows other GPUs, as a Service in front of several nodes does")
	}
	if sliced(cards) {
		m.note(topicSlice, "GPU telemetry is off: the server has a MIG slice, for which dcgm-exporter repeats the power of the whole GPU")
		return nil
	}
	now := m.now()
	for _, e := range exported {
		if simulated(cards) {
			m.add(results.Reading{Time: now, Source: sourceSimulated, Age: nvmlAge, GPU: &e.state})
		} else if reading, fresh := w.refreshed(e.state, now); fresh {
			m.add(reading)
			m.locked(func() { m.refresh = time.Duration(reading.Age*float64(time.Second)) - dcgmInterval })
		}
	}
	return nil
}

// LeastWindow is how long a load must last to get GPU figures from dcgm-exporter: a reading may be a refresh old, and
// energy takes two. It is zero for other sources, and for an exporter that gives nothing.
func (m *Monitor) LeastWindow() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	silent := m.refresh == 0 && m.options.Clock.Of(time.Since(m.started)) > 4*usualRefresh
	if m.options.DCGMURL == "" || len(m.cards) == 0 || simulated(m.cards) || sliced(m.cards) || silent {
		return 0
	}
	refresh := cmp.Or(m.refresh, usualRefresh).Round(time.Second)
	energySpan := time.Duration(minEnergySpan[sourceDCGM]) * time.Second
	return 2*refresh + (energySpan+refresh-1)/refresh*refresh + 3*dcgmBlind
}

func sliced(cards []card) bool {
	return slices.ContainsFunc(cards, func(c card) bool { return gpu.IsSlice(c.name) })
}

func simulated(cards []card) bool { return len(cards) > 0 && cards[0].driver == sim.Driver }

// refreshed gives a reading only for values that have just changed. The page has no timestamps, and the
// exporter may itself be a refresh behind DCGM, so they may be as old as the change before.
func (w *dcgmWatch) refreshed(state results.GPUReading, now time.Time) (results.Reading, bool) {
	last := w.history[state.UUID]
	if last == nil {
		w.history[state.UUID] = &cardHistory{state: state, scraped: now}
		return results.Reading{}, false
	}
	before := *last
	last.state, last.scraped = state, now
	// Fields may refresh apart. The energy counter moves at each of its refreshes, so it alone dates them.
	counted := !reflect.DeepEqual(state.EnergyJoules, before.state.EnergyJoules)
	last.counts = state.EnergyJoules != nil && (last.counts || counted)
	if reflect.DeepEqual(state, before.state) || last.counts && !counted {
		return results.Reading{}, false
	}
	last.changed = now
	age := now.Sub(before.changed) + dcgmInterval
	return results.Reading{Time: now, Source: sourceDCGM, Age: age.Seconds(), GPU: &state},
		!before.changed.IsZero() && now.Sub(before.scraped) <= dcgmBlind
}

// choose returns the server's cards in order of UUID.
func (w *dcgmWatch) choose(found page) ([]*exportedCard, error) {
	cards, seen := map[string]*exportedCard{}, map[string]bool{}
	for _, field := range dcgmFields {
		for _, s := range found[dcgmField+field.name] {
			uuid := cmp.Or(s.labels["UUID"], s.labels["uuid"])
			if uuid == "" {
				continue
			}
			if seen[uuid], seen[s.labels["gpu"]] = true, true; !w.wants(uuid, s.labels) {
				continue
			}
			id := card{uuid, s.labels["modelName"], cmp.Or(s.labels["DCGM_FI_SYSTEM_DRIVER_VERSION"], s.labels["DCGM_FI_DRIVER_VERSION"])}
			if cards[uuid] == nil {
				cards[uuid] = &exportedCard{id, results.GPUReading{UUID: uuid}}
			}
			if s.labels["GPU_I_ID"] != "" {
				cards[uuid].name = sliceName(cards[uuid].name, id.name, s.labels["GPU_I_PROFILE"])
			} else if within(s.value, field.most) != nil && !isBlank(s.value) {
				field.set(&cards[uuid].state, s.value/field.divisor)
			}
		}
	}
	missing := slices.IndexFunc(w.chosen, func(name string) bool { return name != "all" && !seen[name] })
	switch {
	case len(seen) == 0:
		return nil, errors.New("it shows no GPU with any field that bench reads, such as DCGM_FI_DEV_BOARD_POWER_WATTS or DCGM_FI_DEV_POWER_USAGE")
	case missing >= 0:
		return nil, fmt.Errorf("it shows no GPU %q", w.chosen[missing])
	case len(cards) == 0:
		return nil, fmt.Errorf("it shows no GPU of pod %s, which takes the exporter of that pod's node, run with DCGM_EXPORTER_KUBERNETES=true", w.pod)
	case len(cards) > 1 && len(w.chosen) == 0 && w.pod == "":
		return nil, fmt.Errorf("it shows %d GPUs, so add the server's GPUs to the address, as in #0,1 or #all", len(cards))
	}
	return slices.SortedFunc(maps.Values(cards), func(a, b *exportedCard) int { return cmp.Compare(a.uuid, b.uuid) }), nil
}

// sliceName is NVML's for a slice. It has no profile where the card has several and nothing tells which is the server's.
func sliceName(soFar, model, profile string) string {
	name := strings.TrimSpace(model + " MIG " + profile)
	if soFar != model && soFar != name {
		return model + " MIG"
	}
	return name
}

func (w *dcgmWatch) wants(uuid string, labels map[string]string) bool {
	if len(w.chosen) > 0 {
		return slices.ContainsFunc(w.chosen, func(name string) bool { return name == "all" || name == uuid || name == labels["gpu"] })
	}
	return w.pod == "" || labels["pod"] == w.pod && (w.namespace == "" || labels["namespace"] == w.namespace)
}
