package workload

import (
	"cmp"
	"math"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
)

// Spec says what the requests hold.
type Spec struct {
	// Dataset and Trace are files. With neither, prompts are synthetic.
	Dataset, Trace string
	// Column names the dataset's column that holds the prompt, if its name does not show it.
	Column string
	Origin Origin
	// Shipped takes the project's own conversations for the dataset.
	Shipped bool
	// MostRows raises the size of the sample that is drawn from a large dataset.
	MostRows int
	// TraceSpeed divides a trace's times; 0 means 1.
	TraceSpeed float64
	// TraceStart and TraceEnd slice a trace in its own time, from its earliest row.
	// The end is left out, and 0 means none.
	TraceStart, TraceEnd time.Duration
	// TraceUnit is that of a trace's timestamps; 0 leaves it to the file.
	TraceUnit time.Duration
	// TraceScale multiplies a trace's lengths; 0 means 1.
	TraceScale float64
	// TraceMaxIdle caps each pause of an agent session, in the trace's own time; 0 means defaultMaxIdle.
	TraceMaxIdle time.Duration
	// JoinLines joins a dataset's prompts until each has InputTokens.
	JoinLines bool
	// NeedsText refuses a dataset that holds only lengths.
	NeedsText bool
	// InputChosen and OutputChosen say that the user chose the two lengths, and so should hear if a dataset has others.
	InputChosen, OutputChosen bool
	// Forced says that replies are forced to their length.
	Forced bool
	// InputTokens and OutputTokens are the mean lengths of synthetic requests, and the
	// limits of a dataset's. A trace has its own.
	InputTokens, OutputTokens int
	// Inputs above 0 gives each request that many prompts to embed or rank, and no reply. Queries adds what to rank them against.
	Inputs  int
	Queries bool
	// InputSpread and OutputSpread of 0.2 make lengths uniform within ±20%.
	InputSpread, OutputSpread float64
	// Lengths of "normal" or "lognormal" makes a spread the standard deviation over the mean.
	Lengths string
	// SharedPrefix is how many of InputTokens begin all requests of a run. With several Prefixes, each request draws one.
	SharedPrefix, Prefixes int
	// Turns above 1 makes each request the start of a conversation. Above 0, it also ends a dataset's sessions.
	Turns int
	// ThinkTime is the mean pause between turns; each is uniform within ±50% of it.
	ThinkTime time.Duration
	Formatter results.Formatter
	Content   ContentSpec
	// ReusePrompts leaves out the salts, so that prompts repeat across points and runs.
	ReusePrompts bool
	Seed         int64
	// Salt is new for each run, so that a server's cache of the last run cannot flatter this one.
	Salt uint64

	// inputs and outputs are set by check.
	inputs, outputs lengths
}

// check refuses settings that would otherwise be ignored or give no request.
func (s *Spec) check() (err error) {
	isShare := func(spread float64) bool { return spread >= 0 && (spread <= 1 || s.Lengths == "lognormal") }
	switch {
	case s.Trace != "" && s.Dataset != "":
		return failure.Input("a trace makes its own prompts; give --dataset or --trace, not both")
	case s.Trace != "" && (s.Turns > 1 || s.SharedPrefix != 0 || s.InputSpread != 0 || s.OutputSpread != 0):
		return failure.Input("a trace sets its own lengths and prefixes; leave out --turns, --shared-prefix, --input-spread and --output-spread")
	case s.TraceSpeed < 0 || math.IsNaN(s.TraceSpeed) || math.IsInf(s.TraceSpeed, 0):
		return failure.Input("--trace-speed (workload.trace_speed) must be a number above 0")
	case s.TraceStart < 0 || s.TraceEnd < 0 || s.ThinkTime < 0:
		return failure.Input("--trace-start, --trace-end and --think-time cannot be negative")
	case s.Trace != "":
		return nil
	case s.InputTokens < 1 || s.OutputTokens < 1:
		return failure.Input("--input-tokens and --output-tokens must be at least 1")
	case !isShare(s.InputSpread) || !isShare(s.OutputSpread):
		return failure.Input("--input-spread and --output-spread must be from 0 to 1; 0.2 means within 20%% of the length")
	case s.Dataset != "" && s.InputSpread != 0:
		return failure.Input("a dataset's prompts have their own lengths; leave out --input-spread (workload.input_spread)")
	}
	if s.inputs, err = newLengths(s.Lengths, "input", s.InputTokens, s.InputSpread); err != nil {
		return err
	}
	if s.SharedPrefix < 0 || s.SharedPrefix >= s.inputs.shortest {
		return failure.Input("the shared prefix is part of the prompt, and the shortest has %d tokens; "+
			"lower --shared-prefix (workload.shared_prefix) or raise --input-tokens", s.inputs.shortest)
	}
	s.outputs, err = newLengths(s.Lengths, "output", s.OutputTokens, s.OutputSpread)
	return err
}

func (s *Spec) scale() float64 { return cmp.Or(s.TraceScale, 1) }

// scaled is a length of a trace as it is sent.
func (s *Spec) scaled(tokens int) int { return max(1, int(math.Round(float64(tokens)*s.scale()))) }
