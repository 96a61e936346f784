package monitor

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/servebench/servebench/internal/io/spill"
	"github.com/servebench/servebench/results"
)

// disorder is how long a source may take to hand in a reading that it has dated.
const disorder = 10 * time.Second

// journal keeps any number of readings in a fixed amount of memory.
type journal struct {
	entries *spill.List[entry]
	sources []source
}

// source is a card or a replica.
type source struct {
	name, uuid string
	replica    int
	isCard     bool
}

// entry is a Reading without pointers. A value that is missing is NaN.
type entry struct {
	nanos int64
	age   float64
	// order is its place in the first journal, and source its place among the sources.
	order, source      int
	values             [14]float64
	totals             [5]results.Total
	events             uint64
	hasEvents, wasAway bool
}

func cardValues(r *results.GPUReading) []**float64 {
	return []**float64{&r.Utilization, &r.MemoryActivity, &r.MemoryBytes, &r.PowerWatts, &r.EnergyJoules, &r.SMClockMHz, &r.MemoryClockMHz, &r.Celsius}
}

func serverValues(r *results.ServerReading) []**float64 {
	return []**float64{
		&r.Running, &r.Waiting, &r.KVUse, &r.PrefixBlock, &r.OutputTokens, &r.Preemptions, &r.PrefixHits, &r.PrefixQueries,
		&r.Drafts, &r.DraftTokens, &r.AcceptedTokens, &r.AcceptanceLength, &r.AcceptanceRate, &r.KVTokens,
	}
}

func serverTotals(r *results.ServerReading) []**results.Total {
	return []**results.Total{&r.TTFT, &r.Queue, &r.Latency, &r.TPOT, &r.TokenGaps}
}

func newJournal(sources []source) *journal {
	return &journal{entries: new(spill.List[entry]), sources: slices.Clone(sources)}
}

func (j *journal) add(reading results.Reading) {
	e := entry{nanos: reading.Time.UnixNano(), age: reading.Age, order: j.entries.Len()}
	from, missing := source{name: reading.Source}, math.NaN()
	var values []**float64
	switch {
	case reading.GPU != nil:
		from.isCard, from.uuid, values = true, reading.GPU.UUID, cardValues(reading.GPU)
		if events := reading.GPU.ClockEvents; events != nil {
			e.events, e.hasEvents = *events, true
		}
	case reading.Server != nil:
		from.replica, values = reading.Server.Replica, serverValues(reading.Server)
		e.wasAway = reading.Server.WasAway
		for i, total := range serverTotals(reading.Server) {
			e.totals[i] = *cmp.Or(*total, &results.Total{Count: missing})
		}
	default:
		return
	}
	for i, value := range values {
		e.values[i] = *cmp.Or(*value, &missing)
	}
	if !slices.Contains(j.sources, from) {
		j.sources = append(j.sources, from)
	}
	e.source = slices.Index(j.sources, from)
	j.entries.Append(e)
}

// read yields the readings from one index up to another. What one points to is overwritten by the next.
func (j *journal) read(from, to int) iter.Seq[results.Reading] {
	return func(yield func(results.Reading) bool) {
		var e entry
		var card results.GPUReading
		var server results.ServerReading
		for e = range j.entries.Range(from, to) {
			origin := j.sources[e.source]
			card, server = results.GPUReading{UUID: origin.uuid}, results.ServerReading{Replica: origin.replica, WasAway: e.wasAway}
			reading := results.Reading{Time: time.Unix(0, e.nanos), Age: e.age, Source: origin.name, Server: &server}
			values := serverValues(&server)
			if origin.isCard {
				reading.GPU, reading.Server, values = &card, nil, cardValues(&card)
			}
			for i, value := range values {
				if !math.IsNaN(e.values[i]) {
					*value = &e.values[i]
				}
			}
			for i, total := range serverTotals(&server) {
				if !math.IsNaN(e.totals[i].Count) {
					*total = &e.totals[i]
				}
			}
			if e.hasEvents {
				card.ClockEvents = &e.events
			}
			if !yield(reading) {
				return
			}
		}
	}
}

func (j *journal) all() iter.Seq[results.Reading] { return j.read(0, j.entries.Len()) }

// during copies the readings of a span, from a journal that has them in the order in which they came.
func (j *journal) during(around span) *journal {
	part := newJournal(j.sources)
	first := sort.Search(j.entries.Len(), func(i int) bool { return j.entries.At(i).nanos >= around.from.Add(-disorder).UnixNano() })
	for e := range j.entries.Range(first, j.entries.Len()) {
		if e.nanos > around.to.Add(disorder).UnixNano() {
			break
		}
		if around.holds(time.Unix(0, e.nanos)) {
			part.entries.Append(e)
		}
	}
	return part
}

// sort puts the readings in order of time, within any order that first gives.
func (j *journal) sort(first func(a, b source) int) {
	sorted := j.entries.SortedFunc(func(a, b entry) int {
		return cmp.Or(first(j.sources[a.source], j.sources[b.source]), cmp.Compare(a.nanos, b.nanos), cmp.Compare(a.order, b.order))
	})
	j.entries.Clear()
	j.entries = sorted
}

func mixed(_, _ source) int { return 0 }

// apart orders replicas by number, and then cards by UUID.
func apart(a, b source) int {
	switch {
	case a.isCard == b.isCard:
		return cmp.Or(cmp.Compare(a.uuid, b.uuid), cmp.Compare(a.replica, b.replica))
	case a.isCard:
		return 1
	}
	return -1
}

// tracks sorts the journal, and gives each card or replica a track through the window.
func (j *journal) tracks(window span, seconds float64) (tracks []track) {
	j.sort(apart)
	index := 0
	for e := range j.entries.All() {
		if from := j.sources[e.source]; len(tracks) == 0 || apart(tracks[len(tracks)-1].source, from) != 0 {
			tracks = append(tracks, track{journal: j, source: from, from: index, window: window, seconds: seconds})
		}
		index++
		tracks[len(tracks)-1].to = index
	}
	return tracks
}
