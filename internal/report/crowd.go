package report

import (
	"cmp"
	"fmt"
	"image/color"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/plot/vg/draw"
)

const (
	// MostRuns is how many a report takes.
	MostRuns = 10_000
	// Crowd is the number of runs past which a report only ranks them all, and shows a few in detail.
	Crowd = 24
	// mostKinds each get a colour of their own, which leaves grey for the rest.
	mostKinds = 6
)

// measurement is alike for runs of one kind, which repeat each other.
func (r *run) measurement() string {
	return fmt.Sprintln(r.subject(), r.hardware(), r.Setup.Quantization, r.Setup.Engine, r.kind(), r.tool(), r.loadKind(), r.limitPhrase(), r.requestShape())
}

// isCrowd leaves out predictions, which are thinned by their own rule.
func isCrowd(runs []*run) bool { return len(withoutPredictions(runs)) > Crowd }

// thinCrowd marks the runs that are only ranked, and gives the first pens to the others.
func thinCrowd(runs []*run) {
	if len(runs) <= Crowd {
		return
	}
	var chosen []*run
	best := map[string]*run{}
	for _, r := range ranked(runs) {
		kind := r.measurement()
		if best[kind] == nil {
			if best[kind] = r; len(chosen) < mostKinds {
				chosen = append(chosen, r)
			}
		}
		r.onlyRanked, r.bestOfKind = true, best[kind]
	}
	if front := priceFront(runs); len(front) <= mostKinds {
		chosen = append(chosen, front...)
	}
	chosen = append(chosen, slices.MaxFunc(runs, byStart))
	next := 0
	for _, r := range chosen {
		if r.onlyRanked {
			r.onlyRanked, r.index, next = false, next, next+1
		}
	}
	for _, r := range runs {
		if r.onlyRanked {
			r.index, next = next, next+1
		}
	}
}

// priceFront holds the runs of the most trusted origin that no other beats on both throughput and price. The cheapest for a request is among them.
func priceFront(runs []*run) (front []*run) {
	for _, r := range ranked(runs) {
		if r.throughput() != nil && known(r.hourlyCost) && (front == nil || r.kind() == front[0].kind() && *r.hourlyCost < *front[len(front)-1].hourlyCost) {
			front = append(slices.DeleteFunc(front, func(dearer *run) bool { return *dearer.throughput() == *r.throughput() }), r)
		}
	}
	return front
}

func byStart(a, b *run) int { return a.Timestamp.Compare(b.Timestamp) }

// inDetail is all the runs, unless they are a crowd, whose best then come first.
func inDetail(runs []*run) []*run {
	shown := slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.onlyRanked })
	slices.SortFunc(shown, func(a, b *run) int { return a.index - b.index })
	return shown
}

// crowdChoice says which runs are shown in detail. It is empty if all are.
func crowdChoice(runs []*run) string {
	if runs = withoutPredictions(runs); len(runs) <= Crowd {
		return ""
	}
	kinds := len(slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.bestOfKind != r }))
	which := "the best of each kind"
	switch {
	case kinds == 1:
		which = "the best"
	case kinds > mostKinds:
		which = fmt.Sprintf("the best of each of the top %d of %d kinds", mostKinds, kinds)
	}
	front := len(priceFront(runs))
	return fmt.Sprintf("%d of %d runs: %s, %sand the newest", len(inDetail(runs)), len(runs), which, wordIf(front > 0 && front <= mostKinds, "the best for their price, "))
}

// crowdNotices tell the reader where the other runs are.
func crowdNotices(runs []*run) []string {
	if !isCrowd(runs) {
		return nil
	}
	return []string{"The ranking at the end has every run. Curves, warnings and details cover " + crowdChoice(runs) +
		". Runs of a kind share the model, GPUs, engine, workload and limits. To see others, name them, or pick them with --tag and --last." + wordIf(withoutSamples(runs) != "", " "+withoutSamples(runs))}
}

// ifCrowd lets a section have another place in a crowd's page, where the ranking would bury all that follows it.
func ifCrowd(crowd bool, build func(*material) []section) func(*material) []section {
	return func(m *material) []section {
		if isCrowd(m.runs) != crowd {
			return nil
		}
		return build(m)
	}
}

// boundedChart draws only those of a crowd that are shown in detail, and says so. Variants are chosen by their own rule.
func boundedChart(runs []*run, file string, build func([]*run) *chart) *chart {
	switch {
	case !isCrowd(runs):
		c := build(inDetail(runs))
		if notice := predictionNotices(runs); notice != nil && !c.empty() && file != variantsFile {
			c.subtitle = joinPresent(" ", sentence(title(runs)), notice[0], strings.TrimLeft(strings.TrimPrefix(c.subtitle, title(served(inDetail(runs)))), ". "))
		}
		return c
	case file == variantsFile:
		if c := build(runs); c != nil && len(c.legend) <= Crowd {
			return c
		}
		return nil
	case file == "pareto" && len(priceFront(withoutPredictions(runs))) > mostKinds:
		return nil // its front would pass through runs that others beat
	}
	shown := inDetail(runs)
	c := build(shown)
	if c != nil {
		c.subtitle = joinPresent(" ", "Drawn from "+crowdChoice(runs)+".", strings.TrimLeft(strings.TrimPrefix(c.subtitle, title(shown)), ". "))
	}
	return c
}

// crowdChart has a dot for every run that has a throughput, in the colour of its kind if that is drawn.
func crowdChart(all []*run) *chart {
	runs := slices.DeleteFunc(slices.Clone(all), func(r *run) bool { return r.throughput() == nil })
	if len(all) <= Crowd || len(runs) == 0 {
		return nil
	}
	first, unit, units := slices.MinFunc(runs, byStart).Timestamp, 24*time.Hour, "Days"
	if slices.MaxFunc(runs, byStart).Timestamp.Sub(first) < 2*unit {
		unit, units = time.Hour, "Hours"
	}
	c := &chart{
		title: markedAll(runs, "Throughput within "+sharedLimits(runs)+", by the start of the run"), subtitle: title(runs), wide: true,
		xLabel: units + " since " + first.UTC().Format("2006-01-02 15:04") + " UTC", yLabel: "Throughput (requests/s)",
	}
	const mostNamed = 2000
	dots := func(r *run, colour color.Color) pen {
		style := draw.GlyphStyle{Color: colour, Radius: 1.9, Shape: draw.CircleGlyph{}}
		if r.setApart() {
			style.Shape = draw.RingGlyph{}
		}
		return pen{marker: style}
	}
	kinds := map[*run]*series{}
	for _, r := range inDetail(all) {
		if r.bestOfKind == r && r.index < mostKinds {
			kinds[r] = &series{name: "Runs like " + r.label, pen: dots(r, r.colour()), tags: []string{r.tag()}}
		}
	}
	for _, group := range byOrigin(runs) {
		others := series{name: "other kinds" + wordIf(group[0].mixed, " ("+group[0].kind()+")"), pen: dots(group[0], muted)}
		for _, r := range group {
			note := joinPresent(", ", wordIf(len(runs) <= mostNamed, r.label), wordIf(r.bounded(), "at least this throughput"))
			cmp.Or(kinds[r.bestOfKind], &others).add(float64(r.Timestamp.Sub(first))/float64(unit), *r.throughput(), note)
		}
		c.addKind(others)
	}
	for _, r := range inDetail(all) {
		if kind := kinds[r]; kind != nil && len(kind.points) > 0 {
			c.series = append(c.series, *kind)
			c.addRun(r, kind.name, kind.pen)
		}
	}
	return c
}

// crowdText is short, however many runs there are.
func crowdText(runs []*run) (string, error) {
	var blocks []string
	shown := ranked(inDetail(runs))
	for _, t := range append(apart(shown, comparisonTable), planTables(runs, mostKinds)...) {
		text, err := t.text()
		if err != nil {
			return "", err
		}
		blocks = append(blocks, text)
	}
	lines := slices.Concat([]string{"These are " + crowdChoice(runs) + ". The page ranks them all."}, caveats(runs), []string{choice(runs), withoutSamples(runs)}, attributed(shown, (*run).judgedAgain))
	if troubled := slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return len(r.Warnings) == 0 && len(r.problems()) == 0 }); len(troubled) > 0 {
		lines = append(lines, fmt.Sprintf("Runs with a problem or a warning: %d. bench show RUN prints a run's.", len(troubled)))
	}
	return strings.Join(append(blocks, joinPresent("\n", lines...)), "\n\n") + "\n", nil
}
