package sim

import (
	"slices"
	"time"

	"github.com/servebench/servebench/internal/predict/cost"
)

// prefillBudget is the most prompt tokens that one step takes on.
const prefillBudget = 2048

// task is a job's progress through the scheduler.
type task struct {
	job
	arrival time.Duration
	// unfilled is the tokens still to be put in the KV cache before decoding, and
	// chunk is those of them that the planned step takes.
	unfilled, chunk int
	steps           int  // that have sampled tokens
	position        int  // tokens of the longest choice so far
	lookedUp        bool // in the prefix cache
}

func (t *task) done() bool { return t.position == t.longest }

// sequences counts the choices that have not ended.
func (t *task) sequences() int {
	count := 0
	for _, length := range t.lengths {
		if length > t.position {
			count++
		}
	}
	return count
}

// kvNeed is the cache that the task holds after its next step. Choices share the prompt's.
func (t *task) kvNeed() int {
	need, next := t.promptTokens, t.tokensAfter(t.steps)
	for _, length := range t.lengths {
		if length > t.position {
			need += min(length, next)
		}
	}
	return need
}

// scheduler is continuous batching as arithmetic: it reads no clock and takes no
// lock. Its user alternates plan and commit, and lets the planned time pass between.
type scheduler struct {
	costs        costs
	maxSequences int
	// Both are in order of arrival.
	waiting, running []*task

	prefixes prefixCache
	board    board

	preemptions, promptTokens, outputTokens int64
}

// add queues a task, which must fit the KV cache when alone.
func (s *scheduler) add(t *task) { s.waiting = append(s.waiting, t) }

func (s *scheduler) remove(t *task) {
	same := func(other *task) bool { return other == t }
	s.waiting = slices.DeleteFunc(s.waiting, same)
	s.running = slices.DeleteFunc(s.running, same)
}

func (s *scheduler) idle() bool { return len(s.waiting)+len(s.running) == 0 }

// plan chooses the step that starts at now, or at the next arrival if nothing is
// running, and returns when it ends. The scheduler must not be idle.
func (s *scheduler) plan(now time.Duration) time.Duration {
	if len(s.running) == 0 {
		now = max(now, s.waiting[0].arrival)
	}
	s.preempt()
	s.admit(now)

	var step cost.Work
	budget := prefillBudget
	for _, t := range s.running {
		t.chunk = min(t.unfilled, budget)
		budget -= t.chunk
		sequences := t.sequences()
		if t.unfilled > 0 {
			tokens := float64(t.chunk) * t.stretch
			step.Prefill += tokens
			step.Depth += tokens * float64(max(t.promptTokens-t.unfilled, 0)+t.chunk/2)
		} else {
			step.Decoding += float64(sequences)
			step.Context += float64(sequences * (t.promptTokens + t.position))
		}
		if t.chunk == t.unfilled {
			step.Sampled += float64(sequences)
		}
	}
	step.Depth, step.Context = step.Depth/max(step.Prefill, 1), step.Context/max(step.Decoding, 1)
	return now + s.board.run(now, s.costs.constants.Step(s.costs.deployment, step))
}

// preempt sends the newest tasks back to the queue until the rest have room to
// grow. They keep their output and compute their cache again.
func (s *scheduler) preempt() {
	for need := s.kvNeed(); need > s.costs.kvCapacity; {
		newest := s.running[len(s.running)-1]
		s.running = s.running[:len(s.running)-1]
		s.waiting = slices.Insert(s.waiting, 0, newest)
		s.preemptions++
		need -= newest.kvNeed()
	}
}

// admit starts waiting tasks, first come first served, while there is room.
func (s *scheduler) admit(now time.Duration) {
	if len(s.waiting) == 0 {
		return
	}
	need, sequences, unfilled := s.kvNeed(), countSequences(s.running), 0
	for _, t := range s.running {
		unfilled += t.unfilled
	}
	for len(s.waiting) > 0 && unfilled < prefillBudget {
		next := s.waiting[0]
		need += next.kvNeed()
		sequences += next.sequences()
		crowded := s.maxSequences > 0 && sequences > s.maxSequences && len(s.running) > 0
		if next.arrival > now || need > s.costs.kvCapacity || crowded {
			return
		}
		next.unfilled = next.promptTokens - s.lookUp(next) + next.sequences()*next.position
		unfilled += next.unfilled
		s.waiting = s.waiting[1:]
		s.running = append(s.running, next)
	}
}

// lookUp returns the prompt tokens that the prefix cache holds. A task's first look is the one that is reported.
func (s *scheduler) lookUp(t *task) int {
	if t.prefix == nil {
		return 0
	}
	held := s.prefixes.held(t.prefix)
	if !t.lookedUp {
		t.lookedUp, t.prefix.cached = true, held
		s.prefixes.hits += int64(held)
		s.prefixes.queries += int64(t.promptTokens)
	}
	return held
}

// commit ends the planned step, and calls advanced for each task that gained tokens.
func (s *scheduler) commit(advanced func(*task)) {
	for _, t := range s.running {
		if t.unfilled -= t.chunk; t.unfilled > 0 {
			continue
		}
		before := t.position
		t.position = t.tokensAfter(t.steps)
		t.steps++
		if before == 0 {
			s.promptTokens += int64(t.promptTokens)
			if t.prefix != nil {
				s.prefixes.keep(t.prefix, s.costs.kvCapacity)
			}
		}
		if t.position > before {
			s.outputTokens += int64(t.outputTokens(t.position) - t.outputTokens(before))
			advanced(t)
		}
	}
	s.running = slices.DeleteFunc(s.running, (*task).done)
}

func (s *scheduler) kvNeed() int {
	need := 0
	for _, t := range s.running {
		need += t.kvNeed()
	}
	return need
}

func countSequences(tasks []*task) int {
	count := 0
	for _, t := range tasks {
		count += t.sequences()
	}
	return count
}
