package workload

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/servebench/servebench/internal/workload/rows"
	"github.com/servebench/servebench/loadgen"
)

const (
	defaultMaxIdle = 10 * time.Second
	// nominalToken plans a reply's duration. Where sessions are joined must not depend on the server, or two servers would get different requests.
	nominalToken = 20 * time.Millisecond
)

// agent is one recorded session, with its calls in order of their planned start.
type agent struct {
	steps []loadgen.Step
	calls []agentCall
	// With all sessions planned end to end, this one ends at end seconds.
	end float64
}

// agentCall holds no hashes: its prompt is the first shared tokens of the call source's, and then words of its own.
type agentCall struct {
	input, output, shared, source int32
	// start is planned, on the same line as agent.end, and cycle is the pause and the request before it.
	start, cycle float64
}

// Agents describes a workload of agent sessions. Its zero value says that there are none.
type Agents struct {
	Sessions int
	// Widest is the most sub-agents that one request waits for, and at least one.
	Widest int
	// InputMean and Pause are the means of all requests.
	InputMean float64
	Pause     time.Duration
}

// Agents describes the trace's agent sessions.
func (w *Workload) Agents() Agents { return w.agentSummary }

func (w *Workload) loadAgents() error {
	digest, clock, widest := sha256.New(), 0.0, 1
	var calls, tokens, pauses float64
	err := rows.ReadAgents(w.spec.Trace, func(session rows.AgentSession) {
		fmt.Fprintln(digest, "session")
		a := w.spec.planAgent(session, clock)
		for i, call := range a.calls {
			fmt.Fprintln(digest, call.input, call.output, call.shared, call.source, int64(a.steps[i].Pause), a.steps[i].Next)
			calls, tokens, pauses = calls+1, tokens+float64(call.input), pauses+float64(a.steps[i].Pause)
			widest = max(widest, len(session.Calls[i].After)-1)
		}
		w.agents, clock = append(w.agents, a), a.end
	})
	w.digest = hex.EncodeToString(digest.Sum(nil))
	w.agentSummary = Agents{Sessions: len(w.agents), Widest: widest, InputMean: tokens / calls, Pause: time.Duration(pauses / calls)}
	return err
}

// planAgent scales a session that is planned to begin at the given second.
func (s *Spec) planAgent(session rows.AgentSession, begin float64) agent {
	count := len(session.Calls)
	a := agent{steps: make([]loadgen.Step, count), calls: make([]agentCall, count)}
	pauses, starts, ends, order := make([]time.Duration, count), make([]float64, count), make([]float64, count), make([]int, count)
	cycles := make([]float64, count)
	for i, call := range session.Calls {
		pause := float64(min(call.Pause, cmp.Or(s.TraceMaxIdle, defaultMaxIdle))) / cmp.Or(s.TraceSpeed, 1)
		pauses[i], order[i] = time.Duration(min(pause, float64(longestReplay))), i
		free, before := begin, begin
		for _, earlier := range call.After {
			free, before = max(free, ends[earlier]), max(before, starts[earlier])
		}
		starts[i] = free + pauses[i].Seconds()
		ends[i], cycles[i] = starts[i]+nominalToken.Seconds()*float64(s.scaled(call.Output)), starts[i]-before
		a.end = max(a.end, ends[i])
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(starts[i], starts[j]) })
	places, seen := make([]int, count), seenPrefixes{}
	for place, i := range order {
		call := session.Calls[i]
		blocks, source := seen.add(call.Blocks, place)
		input := int32(s.scaled(call.Input))
		shared := min(int32(math.Round(float64(blocks)*float64(session.BlockTokens)*s.scale())), input, a.calls[source].input)
		a.calls[place] = agentCall{input, int32(s.scaled(call.Output)), shared, int32(source), starts[i], cycles[i]}
		places[i], a.steps[place].Pause = place, pauses[i]
		for _, earlier := range call.After {
			a.steps[places[earlier]].Next = append(a.steps[places[earlier]].Next, place)
		}
	}
	return a
}

// agentSource joins session number index at a moment of all sessions' planned time, as a steady load would
// find it. The moments halve the gaps between the earlier ones, so any number of sessions is spread evenly.
func (w *Workload) agentSource(writer writer) loadgen.Source {
	shift, words := w.spec.seeded("joining", "", 0).Uint64(), newWordTable(writer.vocabulary.words)
	return func(series string, index int) loadgen.Request {
		moment := float64((bits.Reverse64(uint64(index))+shift)>>11) / (1 << 53) * w.agents[len(w.agents)-1].end
		place := sort.Search(len(w.agents)-1, func(i int) bool { return w.agents[i].end > moment })
		calls := w.agents[place].calls
		from := sort.Search(len(calls), func(i int) bool { return calls[i].start >= moment })
		var lead float64
		if from == len(calls) {
			end := w.agents[place].end
			place, from, lead = place+1, 0, (end-moment)/(end-calls[from-1].start)
		} else if calls[from].cycle > 0 {
			lead = min((calls[from].start-moment)/calls[from].cycle, 1)
		}
		session := replay{writer, words, w.agents, series, index}.session(place)
		session.From, session.Lead, session.Warm = from, lead, w.agents[place%len(w.agents)].cachedBefore(from)
		request := session.Request(from)
		request.Session, request.Reusable = session, 0
		return request
	}
}

// cachedBefore lists the calls before from whose prompts a later one begins with.
func (a *agent) cachedBefore(from int) (warm []int) {
	for _, call := range a.calls[from:] {
		if call.shared > 0 && int(call.source) < from {
			warm = append(warm, int(call.source))
		}
	}
	slices.Sort(warm)
	return slices.Compact(warm)
}

// replay writes the sessions that one worker plays in turn.
type replay struct {
	writer
	table  wordTable
	agents []agent
	series string
	index  int
}

// session counts on past the last one, and gives each number text of its own.
func (r replay) session(number int) *loadgen.Session {
	a, key := &r.agents[number%len(r.agents)], r.salted("session "+strconv.Itoa(number), r.series, r.index).Uint64()
	return &loadgen.Session{
		Steps: a.steps, Then: func() *loadgen.Session { return r.session(number + 1) },
		Request: func(step int) loadgen.Request {
			call := a.calls[step]
			request := r.sized(r.text(a.calls, step, key), int(call.input), int(call.output))
			request.Reusable = r.reusable(int(call.shared))
			return request
		},
	}
}

// text follows the chain of calls that a prompt takes its beginning from.
func (r replay) text(calls []agentCall, step int, key uint64) string {
	var runs []wordRun
	for end := max(r.vocabulary.wordsFor(int(calls[step].input)), 1); end > 0; step = int(calls[step].source) {
		if from := max(r.vocabulary.wordsFor(int(calls[step].shared)), 0); from < end {
			runs, end = append(runs, wordRun{key: key + uint64(step)<<32, from: from, to: end}), from
		}
	}
	slices.Reverse(runs)
	return r.table.write(runs)
}
