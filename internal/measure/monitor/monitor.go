// Package monitor reads the cards and the engine's metrics while a sweep runs, and tells each point what they
// did inside its windows. Nothing here can fail a run: what is not measured stays nil, and Notes says why.
package monitor

import (
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/retry"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// maxCardWait bounds the wait for a driver that hangs.
const maxCardWait = 15 * time.Second

// Options says what to watch. All of it is optional.
type Options struct {
	// Run gets the readings, and gives back those of a resumed point.
	Run *results.Run
	// Clock is that of the windows, and so of the readings.
	Clock loadgen.Clock
	// Devices are the UUIDs of the server's cards. NVML reads them, unless DCGMURL is set.
	Devices []string
	// DCGMURL is dcgm-exporter's address. Its cards are chosen by the address's fragment
	// (#0,1 or #all), or else by Devices, or else by Pod and Namespace.
	DCGMURL, Pod, Namespace string
	// Search says that a search sizes the windows, and heeds LeastWindow.
	Search bool
	// MetricsURLs holds each replica's URL, in any spelling. APIKeys, by URL, Headers and TLS are for these alone.
	MetricsURLs []string
	APIKeys     map[string]string
	Headers     http.Header
	TLS         *tls.Config

	// Tests replace the network and the driver.
	dial     func(ctx context.Context, network, address string) (net.Conn, error)
	openCard func(uuid string) (card, func() results.GPUReading, error)
}

// Monitor collects readings until it is stopped. It is safe for concurrent use, also after Stop.
type Monitor struct {
	options Options
	started time.Time
	stop    context.CancelFunc
	// searched is closed after the first look for cards.
	searched chan struct{}
	engines  []*replicaScraper

	mu       sync.Mutex
	readings *journal
	cards    []card
	notes    []note
	// driven holds each series' time between the readings before and after it.
	driven map[string]span
	// observed keeps what was made of each window, since a point is described again after each further one.
	observed map[windowKey]observation
	// phases holds those that have been described, since each course brings them all again.
	phases []results.Point
	// lacking says, by its first series, whether a point is without GPU figures.
	lacking map[string]bool
	// refresh is the time between dcgm-exporter's last two refreshes.
	refresh time.Duration
	// gpuTrouble and serverTrouble are the last failures of sources that had worked.
	gpuTrouble, serverTrouble error
}

type card struct{ uuid, name, driver string }

type note struct{ topic, text string }

// Start returns at once, and reads in the background until Stop or the end of ctx.
func Start(ctx context.Context, options Options) *Monitor {
	ctx, stop := context.WithCancel(ctx)
	m := &Monitor{
		options: options, started: time.Now(), stop: stop, searched: make(chan struct{}),
		driven: map[string]span{}, readings: newJournal(nil),
		observed: map[windowKey]observation{}, lacking: map[string]bool{},
	}
	searched := sync.OnceFunc(func() { close(m.searched) })
	switch {
	case options.DCGMURL != "":
		go m.watchDCGM(ctx, searched)
	case len(options.Devices) > 0:
		go m.watchNVML(ctx, searched)
	default:
		searched()
	}
	for replica, serverURL := range options.MetricsURLs {
		// No request can go to an address that does not parse, which the run reports.
		if s, err := m.engineScraper(serverURL); err == nil {
			e := &replicaScraper{replica: replica, turn: make(chan struct{}, 1), scraper: s}
			m.engines = append(m.engines, e)
			go m.watchEngine(ctx, e)
		}
	}
	return m
}

// Stop ends the reading.
func (m *Monitor) Stop() { m.stop() }

// Notes returns the warnings so far, each with its remedy.
func (m *Monitor) Notes() []string {
	m.awaitCards()
	m.mu.Lock()
	defer m.mu.Unlock()
	var texts []string
	for _, n := range m.notes {
		texts = append(texts, n.text)
	}
	return texts
}

// GPUCounts counts the cards by the name that their driver gives. It is nil if that is unknown.
func (m *Monitor) GPUCounts() map[string]int {
	counts := map[string]int{}
	for _, c := range m.awaitCards() {
		counts[c.name]++
	}
	if len(counts) == 0 || counts[""] > 0 {
		return nil
	}
	return counts
}

// Driver is the version of the cards' driver, or empty.
func (m *Monitor) Driver() string {
	if cards := m.awaitCards(); len(cards) > 0 {
		return cards[0].driver
	}
	return ""
}

func (m *Monitor) awaitCards() []card {
	select {
	case <-m.searched:
	case <-time.After(time.Until(m.started.Add(maxCardWait))):
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.cards
}

func (m *Monitor) locked(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *Monitor) add(reading results.Reading) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.readings.add(reading)
}

// note keeps the first warning on each topic.
func (m *Monitor) note(topic, format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.ContainsFunc(m.notes, func(n note) bool { return n.topic == topic }) {
		m.notes = append(m.notes, note{topic, fmt.Sprintf(format, args...)})
	}
}

func (m *Monitor) withdraw(topic string) {
	m.locked(func() { m.notes = slices.DeleteFunc(m.notes, func(n note) bool { return n.topic == topic }) })
}

func (m *Monitor) now() time.Time { return m.options.Clock.At(time.Now()) }

// pause reports whether to go on.
func (m *Monitor) pause(ctx context.Context, interval time.Duration) bool {
	return retry.Sleep(ctx, m.options.Clock.Wall(interval)) == nil
}

// about varies an interval, because a fixed beat can fall in step with a closed loop and see one phase of it only.
func about(interval time.Duration) time.Duration { return interval/2 + rand.N(interval) }
