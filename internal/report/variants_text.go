package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/contrast"
	"github.com/servebench/servebench/results"
)

func variantSections(m *material) (sections []section) {
	for i, f := range familiesOf(m.runs) {
		s := section{Heading: f.heading(), Paragraphs: f.sentences(), Blocks: []block{{Tables: f.tables()}}}
		if i == 0 {
			s.ID = "variants"
		}
		if at := slices.IndexFunc(m.drawn.shared, isOfVariants); i == 0 && at >= 0 {
			drawn, err := m.drawn.shared[at].onPage()
			m.err = cmp.Or(m.err, err)
			s.Blocks = append(s.Blocks, block{Figures: []figureOnPage{drawn}})
		}
		sections = append(sections, s)
	}
	return sections
}

// VariantsMarkdown adds the comparison of variants to a document. It writes nothing if the runs have none.
func VariantsMarkdown(w io.Writer, records ...*results.Record) error {
	if len(records) < 2 {
		return nil
	}
	stored := make([]*results.Run, len(records))
	for i, record := range records {
		stored[i] = &results.Run{Record: *record}
	}
	runs, err := Options{}.prepare(stored)
	if err != nil {
		return err
	}
	if blocks := variantsMarkdown(runs); len(blocks) > 0 {
		_, err = io.WriteString(w, "\n"+strings.Join(blocks, "\n\n")+"\n")
	}
	return err
}

func variantsMarkdown(runs []*run) (blocks []string) {
	for _, f := range familiesOf(runs) {
		blocks = slices.Concat(blocks, markdownList(escapeMarkdown(f.heading()), f.sentences()), markdownTables(f.tables()))
	}
	return blocks
}

func (f family) heading() string {
	return "Variants against " + f.nameOf(f.reference) + f.reference.where()
}

func (f family) tables() []*table { return withRows(f.sizeTable(), f.speedTable()) }

// sentences has one for each variant.
func (f family) sentences() (sentences []string) {
	for _, v := range f.variants {
		var found, missing []string
		add := func(what, phrase string) {
			if phrase == "" {
				missing = append(missing, what)
			} else {
				found = append(found, phrase)
			}
		}
		add("the weights' size", sizePhrase("weights", f.reference.weightBytes(), v.weightBytes()))
		add("GPU memory", f.memoryPhrase(v))
		if phrase := sizePhrase("KV cache", f.reference.kvTokens(), v.kvTokens()); phrase != "" {
			found = append(found, phrase)
		}
		if !known(f.reference.loadSeconds()) || !known(v.loadSeconds()) {
			missing = append(missing, "load time")
		}
		add("speed at a load that both have", v.speedPhrase())
		add("the change in throughput within the limits", f.answerPhrase(v))
		// Shorter replies alone would make it look faster.
		if v.lengths.sure() {
			found = append(found, "replies' length "+signed(v.lengths.size)+"%")
		}
		add("fidelity", f.fidelityPhrase(v))
		text := v.origin().after(f.nameOf(v.run)+" against "+f.nameOf(f.reference)) + ": " + joinPresent("; ",
			f.troublePhrase(v), strings.Join(found, "; "), wordIf(len(missing) > 0, "not measured: "+listed(missing)))
		sentences = append(sentences, sentence(text))
	}
	return sentences
}

func (f family) troublePhrase(v variant) string {
	var troubles []string
	for _, r := range []*run{v.run, f.reference} {
		if problems := r.problems(); len(problems) > 0 {
			troubles = append(troubles, f.nameOf(r)+" has a problem ("+problems[0].brief+")")
		}
		if r.Environment.SharedGPU {
			troubles = append(troubles, f.nameOf(r)+" shared its GPU, so its speed is not its own")
		}
	}
	if v.warmCache() != f.reference.warmCache() {
		troubles = append(troubles, "a warm prefix cache flatters one of the two")
	}
	return strings.Join(troubles, "; ")
}

func ratioChange(reference, value *float64) *float64 {
	if !known(reference) || !known(value) || *reference <= 0 {
		return nil
	}
	return new(*value / *reference - 1)
}

func sizePhrase(what string, reference, value *float64) string {
	switch share := ratioChange(reference, value); {
	case share == nil:
		return ""
	case math.Abs(*share) < 0.005:
		return what + " the same size"
	case *share < 0:
		return fmt.Sprintf("%s %.0f%% smaller", what, -100**share)
	default:
		return fmt.Sprintf("%s %.0f%% larger", what, 100**share)
	}
}

func (f family) memoryPhrase(v variant) string {
	phrase := sizePhrase("GPU memory", f.reference.gpuBytes(), v.gpuBytes())
	return phrase + wordIf(phrase != "" && v.fillsItsCard(), " (the engine takes a fixed share of the card)")
}

func (v variant) speedPhrase() string {
	// Below overload an open loop's throughput is that of its arrivals.
	name, of := "throughput", func(l loadChange) *change { return l.throughput }
	if slices.ContainsFunc(v.loads, func(l loadChange) bool { return l.Baseline.Rate > 0 && l.latency != nil }) {
		name, of = "mean latency", func(l loadChange) *change { return l.latency }
	}
	var up, down, same, unbounded []loadChange
	for _, l := range v.loads {
		switch c := of(l); {
		case c == nil:
		case c.interval == nil:
			unbounded = append(unbounded, l)
		case !c.sure():
			same = append(same, l)
		case c.size > 0:
			up = append(up, l)
		default:
			down = append(down, l)
		}
	}
	at := func(loads []loadChange) string {
		if len(loads) == len(v.loads) && len(loads) > 1 {
			return fmt.Sprintf(" at all %d loads compared", len(loads))
		}
		var names []string
		for _, l := range loads {
			names = append(names, briefPoint(l.Baseline))
		}
		return " at " + listed(names)
	}
	var parts []string
	for i, loads := range [][]loadChange{up, down, unbounded} {
		sizes := emptySpan()
		for _, l := range loads {
			sizes.cover(of(l).size)
		}
		if len(loads) > 0 {
			ends := slices.Compact([]string{signed(sizes.low) + "%", signed(sizes.high) + "%"})
			parts = append(parts, name+" "+strings.Join(ends, " to ")+at(loads)+wordIf(i == 2, " (with no interval, so perhaps noise)"))
		}
	}
	if len(same) > 0 {
		// The noise may hide a large change, which its width shows.
		noise := emptySpan()
		for _, l := range same {
			noise.cover(of(l).interval[:]...)
		}
		parts = append(parts, "no change beyond noise in "+name+at(same)+" ("+signed(noise.low)+"% to "+signed(noise.high)+"%)")
	}
	return strings.Join(parts, ", ")
}

func (f family) answerPhrase(v variant) string {
	const name = "throughput within the limits"
	switch c := v.answer; {
	case c == nil && v.rate() != dash && f.reference.rate() != dash && v.limitPhrase() == f.reference.limitPhrase():
		// A side never reached the limits, so there is only a bound.
		return name + " " + v.rate() + " requests/s against " + f.reference.rate()
	case c == nil:
		return ""
	case c.interval == nil:
		return name + " " + signed(c.size) + "% (with no interval, so perhaps noise)"
	case !c.sure():
		return "no change beyond noise in " + name + " (" + c.ends("%") + ")"
	default:
		return name + " " + signed(c.size) + "% (" + c.ends("%") + ")"
	}
}

func (f family) fidelityPhrase(v variant) string {
	if !known(v.agreement()) {
		return ""
	}
	ends := fromTo(v.Fidelity.AgreementInterval, finePercent)
	return "the same next token" + wordIf(!v.follows(f.reference), " as "+v.baselineName()) +
		" at " + finePercent(v.agreement()) + " of positions" + wordIf(ends != "", " ("+ends+")")
}

func (c *change) ends(unit string) string {
	if c == nil || c.interval == nil {
		return ""
	}
	return signed(c.interval[0]) + unit + " to " + signed(c.interval[1]) + unit
}

// cell puts a change in brackets if its interval cannot tell it from none.
func (c *change) cell() string {
	switch {
	case c == nil:
		return ""
	case c.interval != nil && !c.sure():
		return "(" + signed(c.size) + ")"
	}
	return signed(c.size)
}

func (f family) sizeTable() *table {
	runs := f.runs()
	unit, bytes := "MiB", float64(1<<20)
	if size := f.reference.weightBytes(); size != nil && *size >= gibibyte {
		unit, bytes = "GiB", gibibyte
	}
	t := &table{Caption: markedAll(runs, "Size and fidelity"), Columns: []column{
		words("Variant"), numbers("Weights", unit), numbers("GPU memory", "peak GiB"), numbers("KV cache", "tokens"), numbers("Load time", "s"),
		numbers("Same token", ""), numbers("95% interval", ""), numbers("Log-probability", "size of change").onPage(), numbers("95% interval", "nats").onPage(),
	}}
	for _, r := range runs {
		fidelity := cmp.Or(r.Fidelity, new(results.Fidelity))
		t.add(r.Outcome != results.OutcomePassed && r.Outcome != "", f.nameOf(r), figure(divided(r.weightBytes(), bytes)), figure(divided(r.gpuBytes(), gibibyte)), whole(r.kvTokens()), figure(r.loadSeconds()),
			finePercent(fidelity.Agreement), fromTo(fidelity.AgreementInterval, finePercent), nats(fidelity.LogprobAbsDiff), fromTo(fidelity.LogprobAbsDiffInterval, nats))
		if known(r.agreement()) && !r.follows(f.reference) {
			t.Notes = append(t.Notes, "The fidelity of "+f.nameOf(r)+" is against "+r.baselineName()+", which is not this table's reference.")
		}
	}
	if t.dropEmptyColumns(1); len(t.Columns) == 1 {
		t.Rows = nil
	}
	if slices.ContainsFunc(runs, func(r *run) bool { return r.fillsItsCard() && known(r.gpuBytes()) }) {
		t.Notes = append(t.Notes, "The engine takes a fixed share of the card, so smaller weights give a larger KV cache, and not less memory.")
	}
	if slices.ContainsFunc(runs, func(r *run) bool { return known(r.loadSeconds()) }) {
		t.Notes = append(t.Notes, "Load time is that of one start, so a warm cache can explain a difference."+
			wordIf(slices.ContainsFunc(runs, (*run).loadIncludesWaits), " It includes any wait for GPUs, images or downloads."))
	}
	return t
}

func (f family) speedTable() *table {
	t := &table{Caption: markedAll(f.runs(), "Speed against "+f.nameOf(f.reference)), Columns: []column{
		words("Load"), words("Variant"), numbers("Throughput", "requests/s"), numbers("Change", "%"), numbers("95% interval", "%"),
		numbers("Latency", "mean s"), numbers("Change", "%"), numbers("95% interval", "%"),
	}}
	for _, p := range f.reference.Points() {
		first := true
		for _, v := range f.variants {
			i := slices.IndexFunc(v.loads, func(l loadChange) bool { return l.Baseline.Label() == p.Label() })
			if i < 0 {
				continue
			}
			if first {
				t.add(false, briefPoint(&p), f.nameOf(f.reference), figure(p.Throughput), "", "", steadyLatency(&p), "", "")
				first = false
			}
			l := v.loads[i]
			t.add(false, briefPoint(&p), f.nameOf(v.run), figure(l.Candidate.Throughput), l.throughput.cell(), l.throughput.ends(""),
				steadyLatency(l.Candidate), l.latency.cell(), l.latency.ends(""))
		}
	}
	if slices.ContainsFunc(f.runs(), func(r *run) bool { return r.rate() != dash }) {
		t.add(false, "the limits", f.nameOf(f.reference), f.reference.rate(), "", "", "", "", "")
		for _, v := range f.variants {
			t.add(false, "the limits", f.nameOf(v.run), v.rate(), v.answer.cell(), v.answer.ends(""), "", "", "")
		}
	}
	t.Notes = append(f.speedNotes(), f.notes...)
	return t
}

func steadyLatency(p *results.Point) string {
	if p.Overloaded {
		return "overloaded"
	}
	return seconds(p.LatencyMean)
}

func (f family) speedNotes() []string {
	notes := []string{
		"A change in brackets cannot be told from none.",
		"Runs measured one after the other cannot show a machine's drift. bench gate alternates them.",
	}
	for _, v := range f.variants {
		name := f.nameOf(v.run)
		if v.basis.Drift > 0 {
			notes = append(notes, "The intervals of "+name+" are widened, since its speed or the reference's moved during a run.")
		}
		if v.basis.Method == contrast.Tolerance && len(v.loads) > 0 {
			notes = append(notes, "There are no intervals for "+name+", since a run has no standard errors.")
		}
		if len(v.skipped) > 0 {
			why := "a side has no valid point there"
			if v.Setup.Search || f.reference.Setup.Search {
				why = "searches visit different loads. List the loads to compare each"
			}
			notes = append(notes, name+" is not compared at "+listed(v.skipped)+": "+why+".")
		}
		if len(v.Points()) > 0 && v.limitPhrase() != f.reference.limitPhrase() {
			notes = append(notes, name+" has other limits, so its throughput within them is not compared.")
		}
	}
	return notes
}
