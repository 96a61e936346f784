package report

// Which runs are variants of one another, and how each differs from its reference.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/servebench/servebench/internal/contrast"
	"github.com/servebench/servebench/results"
)

// mostFamilies keeps a report of many runs readable.
const mostFamilies = 8

// family is a reference and its variants, on one card and with one workload.
type family struct {
	reference *run
	variants  []variant
	// notes say what was left out.
	notes []string
}

// variant is a run against its reference.
type variant struct {
	*run
	loads []loadChange
	// answer is nil unless both have a throughput at the same limits. lengths is that of the replies, over all loads.
	answer, lengths *change
	// skipped are the loads that do not compare: only one side has them, or not validly.
	skipped []string
	basis   contrast.Basis
}

type loadChange struct {
	contrast.Pair
	throughput, latency *change
}

// change is a share of the reference's figure, with its 95% interval if it has one.
type change struct {
	size     float64
	interval *[2]float64
}

// sure is false for a change that its interval cannot tell from none.
func (c *change) sure() bool {
	return c != nil && c.interval != nil && (c.interval[0] > 0 || c.interval[1] < 0)
}

// familiesOf takes the runs in their order, and reads no samples.
func familiesOf(runs []*run) (families []family) {
	groups, order := map[string][]*run{}, []string{}
	for _, r := range runs {
		if key := r.conditions(); !r.HasPhases() && !r.Predicted {
			if groups[key] == nil {
				order = append(order, key)
			}
			groups[key] = append(groups[key], r)
		}
	}
	for _, key := range order {
		for rest := groups[key]; len(rest) > 1; {
			var kin []*run
			kin, rest = splitKin(rest)
			if len(latestOfEach(kin)) < 2 {
				continue
			}
			if len(families) == mostFamilies {
				last := &families[len(families)-1]
				last.notes = append(last.notes, "Further variants are not compared here. Make a report of fewer runs.")
				return families
			}
			families = append(families, newFamily(kin))
		}
	}
	return families
}

// conditions are equal for runs whose figures can be compared.
func (r *run) conditions() string {
	cards := fmt.Sprint(r.Setup.GPU, r.Setup.Cards)
	if r.Setup.GPU == "" {
		cards = r.hardware()
	}
	load := r.Load
	return fmt.Sprintln(cards, r.Simulated, r.tool(), r.requestShape(), r.Environment.WorkloadHash,
		load["sweep.arrival"], load.Burstiness(), cmp.Or(load["sweep.start"], "staggered"), load["sweep.max_in_flight"], load.HangUp())
}

// splitKin finds the first run's kin: the same model, the same scenario's variants, or its baseline.
func splitKin(runs []*run) (kin, rest []*run) {
	first := runs[0]
	for _, r := range runs {
		siblings := r.Setup.Scenario == first.Setup.Scenario && r.Setup.Variant != "" && first.Setup.Variant != ""
		if r.ModelRepo == first.ModelRepo || siblings || r.follows(first) || first.follows(r) {
			kin = append(kin, r)
		} else {
			rest = append(rest, r)
		}
	}
	return kin, rest
}

// follows reports that the other run is this one's fidelity baseline.
func (r *run) follows(other *run) bool {
	switch f := r.Fidelity; {
	case f == nil || r == other:
		return false
	case f.BaselineRunID != "":
		return f.BaselineRunID == other.RunID
	}
	return r.Fidelity.Baseline == other.SubmissionID || r.Fidelity.Baseline == other.Setup.URL && other.Setup.URL != ""
}

// latestOfEach leaves one run of each variant, in the place of its first.
func latestOfEach(kin []*run) (latest []*run) {
	for _, r := range kin {
		i := slices.IndexFunc(latest, func(other *run) bool {
			return other.Setup.Variant == r.Setup.Variant && other.ModelRepo == r.ModelRepo && !r.follows(other) && !other.follows(r) &&
				(r.Setup.Variant != "" || other.Setup.Quantization == r.Setup.Quantization)
		})
		if i < 0 {
			latest = append(latest, r)
		} else if results.CompareStarts(&r.Record, &latest[i].Record) > 0 {
			latest[i] = r
		}
	}
	return latest
}

func newFamily(kin []*run) family {
	runs := latestOfEach(kin)
	f := family{reference: referenceAmong(runs)}
	if len(runs) < len(kin) {
		f.notes = append(f.notes, "Of several runs of one variant, the latest is compared.")
	}
	for _, r := range runs {
		if r != f.reference {
			f.variants = append(f.variants, compareVariant(f.reference, r))
		}
	}
	return f
}

// referenceAmong picks the named baseline, else the unquantized run, else the first.
func referenceAmong(runs []*run) *run {
	named := func(r *run) bool {
		return slices.ContainsFunc(runs, func(other *run) bool { return other.follows(r) }) && !slices.ContainsFunc(runs, r.follows)
	}
	unquantized := func(r *run) bool {
		return slices.Contains([]string{"none", "f16", "bf16", "f32"}, r.Setup.Quantization)
	}
	for _, suits := range []func(*run) bool{named, unquantized} {
		if i := slices.IndexFunc(runs, suits); i >= 0 {
			return runs[i]
		}
	}
	return runs[0]
}

// compareVariant works on the stored records, as the gate does.
func compareVariant(reference, r *run) variant {
	ours, theirs := &reference.stored.Record, &r.stored.Record
	searched := ours.Setup.Search || theirs.Setup.Search
	pairs, _ := contrast.Match(ours, theirs)
	pairs = slices.DeleteFunc(pairs, func(p contrast.Pair) bool {
		// At one rate two searches had other arrivals, and near the limit those decide the times.
		return !p.Baseline.Valid || !p.Candidate.Valid || searched && p.Baseline.Rate > 0
	})
	v := variant{run: r, basis: contrast.BasisOf(ours, theirs, pairs, false)}
	ourReach, theirReach := contrast.ReachOf(ours, reference.limits), contrast.ReachOf(theirs, reference.limits)
	if searched {
		v.basis.Drift = ourReach.Drift() + theirReach.Drift()
	}
	if reference.answered() && r.answered() && maps.Equal(reference.limits, r.limits) && ourReach.Value > 0 && theirReach.Value > 0 {
		v.answer = &change{theirReach.Value/ourReach.Value - 1, theirReach.Against(ourReach, v.basis.Drift).Interval(true)}
	}
	for _, p := range pairs {
		at := loadChange{Pair: p, throughput: measureChange(v.basis, "throughput", p)}
		// An overloaded point's latency only tells how long it ran.
		if !p.Baseline.Overloaded && !p.Candidate.Overloaded {
			at.latency = measureChange(v.basis, string(results.MeanLatency), p)
		}
		v.loads = append(v.loads, at)
	}
	if len(pairs) > 0 {
		// A server's speed does not change what it writes.
		v.lengths = measureChange(contrast.Basis{Method: v.basis.Method, Rounds: v.basis.Rounds}, contrast.TokensFigure, pairs...)
	}
	for _, p := range slices.Concat(ours.Points(), theirs.Points()) {
		compared := slices.ContainsFunc(pairs, func(pair contrast.Pair) bool { return pair.Baseline.Label() == p.Label() })
		if !compared && !slices.Contains(v.skipped, briefPoint(&p)) {
			v.skipped = append(v.skipped, briefPoint(&p))
		}
	}
	return v
}

func measureChange(basis contrast.Basis, figure string, pairs ...contrast.Pair) *change {
	measured, estimate := basis.Measure(figure, pairs)
	if estimate == nil || !known(measured.Change) {
		return nil
	}
	return &change{*measured.Change, estimate.Interval(measured.HigherIsBetter)}
}

func briefPoint(p *results.Point) string { return place(results.Change{At: p.Label()}) }

func (f family) runs() []*run {
	runs := []*run{f.reference}
	for _, v := range f.variants {
		runs = append(runs, v.run)
	}
	return runs
}

// nameOf is the shortest name that tells a run from the family's others.
func (f family) nameOf(r *run) string {
	runs := f.runs()
	for _, name := range []func(*run) string{
		func(r *run) string { return cmp.Or(r.Setup.Variant, r.Setup.Quantization) },
		func(r *run) string { return r.SubmissionID },
	} {
		if !slices.ContainsFunc(runs, func(other *run) bool { return other != r && name(other) == name(r) }) && name(r) != "" {
			return clean(name(r))
		}
	}
	return r.label
}

func (r *run) weightBytes() *float64 {
	if r.Weights == nil || r.Weights.Bytes <= 0 {
		return nil
	}
	return new(float64(r.Weights.Bytes))
}

// loadSeconds falls back on the whole deploy stage, which is all that the first release stored.
func (r *run) loadSeconds() *float64 {
	i := slices.IndexFunc(r.Stages, func(s results.Stage) bool { return s.Name == "deploy" && s.Status == results.StageOK })
	if r.LoadSeconds != nil || i < 0 || r.Simulated {
		return r.LoadSeconds
	}
	return r.Stages[i].Seconds
}

func (r *run) loadIncludesWaits() bool {
	return r.Deployment != nil || r.LoadSeconds == nil && known(r.loadSeconds())
}

// peak is a figure's highest over the run's points.
func (r *run) peak(name results.Figure) (highest *float64) {
	for _, p := range r.Points() {
		if value := p.Figure(name); known(value) && (highest == nil || *value > *highest) {
			highest = value
		}
	}
	return highest
}

func (r *run) gpuBytes() *float64 { return r.peak("gpu.memory_bytes_max") }

func (r *run) kvTokens() *float64 { return r.peak("server.kv_tokens") }

// fillsItsCard reports an engine that gives its KV cache whatever the weights leave of a fixed share.
func (r *run) fillsItsCard() bool {
	fills := func(engine string) bool { return engine == "vllm" || engine == "sglang" }
	return fills(r.Setup.Engine) || slices.ContainsFunc(r.Points(), func(p results.Point) bool { return p.Server != nil && fills(p.Server.Engine) })
}
