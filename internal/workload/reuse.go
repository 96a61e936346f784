package workload

import "github.com/servebench/servebench/internal/workload/rows"

// seenPrefixes is a prefix cache without a bound. It maps the hash of each run of leading blocks to the last call that had it.
type seenPrefixes map[uint64]int32

// add returns how many of a call's leading blocks an earlier call began with too, and the last such call.
func (seen seenPrefixes) add(blocks []int64, call int) (shared, source int) {
	var hash uint64
	for i, id := range blocks {
		hash = scramble(scramble(hash) + uint64(id))
		if last, found := seen[hash]; found && shared == i {
			shared, source = i+1, int(last)
		}
		seen[hash] = int32(call)
	}
	return shared, source
}

// markReused notes in each call how many of its blocks an earlier one had.
func markReused(calls []rows.Call) {
	seen := seenPrefixes{}
	for i := range calls {
		calls[i].Reused, _ = seen.add(calls[i].Blocks, i)
	}
}

// reusable is a loadgen.Request's Reusable. It cannot be known where earlier runs sent the same prompts.
func (s *Spec) reusable(tokens int) int32 {
	if s.ReusePrompts {
		return 0
	}
	return int32(tokens)
}
