package report

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/servebench/servebench/results"
)

// fact is a line beneath the answer, without which the answer cannot be read.
type fact struct{ Name, Value string }

// leadFacts are about the runs that the answer is about.
func leadFacts(runs []*run) []fact {
	plan := planChoice(runs)
	rivals := contenders(runs)
	if len(rivals) > 0 {
		runs = rivals
	}
	cost := runs[0].costSentence()
	if len(runs) > 1 {
		cost = costAmong(rivals)
	} else if runs[0].costPerMillion(runs[0].throughput()) != nil {
		cost += " Costs are in the price's currency."
	}
	if len(runs) == 1 {
		plan = runs[0].planSentence()
	}
	swept := slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return len(r.Points()) == 0 })
	return slices.DeleteFunc([]fact{
		{"Workload", alike(runs, func(r *run) string { return r.requestShape() + r.Workload.API }, (*run).workload)},
		{"Limits", alike(swept, (*run).limitPhrase, func(r *run) string { return strings.ReplaceAll(r.limitList(), " (binds)", "") })},
		{"Engine", alike(runs, (*run).engine, func(r *run) string { return cmp.Or(r.engine(), "not recorded") })},
		{"Cost", cost},
		{"Capacity", plan},
	}, func(f fact) bool { return f.Value == "" })
}

// alike describes once what the runs share. Where they differ, it says which run has what.
func alike(runs []*run, key, describe func(*run) string) string {
	const mostKinds = 3
	groups := groupBy(runs, key)
	switch {
	case len(groups) == 1:
		return describe(runs[0])
	case len(groups) > mostKinds:
		return "differs from run to run; see each run's set-up"
	}
	var parts []string
	for _, group := range groups {
		parts = append(parts, describe(group[0])+" ["+named(group)+"]")
	}
	return strings.Join(parts, "; ")
}

// groupBy keeps the runs' order.
func groupBy[K comparable](runs []*run, key func(*run) K) (groups [][]*run) {
	places := map[K]int{}
	for _, r := range runs {
		k := key(r)
		if _, seen := places[k]; !seen {
			places[k], groups = len(groups), append(groups, nil)
		}
		groups[places[k]] = append(groups[places[k]], r)
	}
	return groups
}

func (r *run) engine() string {
	name, version := clean(r.Setup.Engine), clean(r.Environment.EngineVersion)
	switch {
	case r.Predicted:
		return name
	case version == "":
		return wordIf(name != "", name+", version not recorded")
	case name == "":
		// A server that bench did not start reports a number, or a name with one.
		return wordIf(!unicode.IsLetter([]rune(version)[0]), "unnamed, version ") + version
	}
	return name + " " + version
}

// workload says what a request is, in a line.
func (r *run) workload() string {
	if len(r.Mix) > 0 {
		var classes []string
		for _, c := range r.Mix {
			classes = append(classes, c.Name+" ("+joinPresent(", ", tokens(c.MaxInputTokens, nil, "in"), wordIf(c.Generates(), tokens(c.MaxOutputTokens, nil, "out")), c.Workload.API)+")")
		}
		return clean("a mix of " + listed(classes))
	}
	w := r.Workload
	mostIn, mostOut := r.MaxInputTokens, r.MaxOutputTokens
	if w.SyntheticText || r.Load["workload.trace"] != "" {
		mostIn, mostOut = 0, 0 // the file sets the lengths
	}
	in := tokens(mostIn, r.meanOf(1, func(p *results.Point) *float64 { return p.InputTokensMean }), "in")
	out := tokens(mostOut, r.meanOf(max(r.BestOf, 1), func(p *results.Point) *float64 { return p.OutputTokensMean }), "out")
	return clean(joinPresent(", ", in, wordIf(w.Inputs == 0, out), wordIf(w.Inputs > 0, plural(w.Inputs, "input")+" a request"),
		wordIf(r.BestOf > 1, "best of "+positive(r.BestOf)), wordIf(w.Turns > 1, plural(w.Turns, "turn")),
		wordIf(w.SharedPrefix > 0, "a shared prefix of "+plural(w.SharedPrefix, "token")),
		wordIf(w.API != "", w.API+" API"+wordIf(!w.Stream && w.Inputs == 0, " without streaming")),
		wordIf(w.Source != "", w.Source+" prompts")))
}

// tokens prefers the measured length, since a setting is often only a limit.
func tokens(setting int, measured *float64, side string) string {
	count := func(n int) string { return humanize.Comma(int64(n)) + " tokens " + side }
	switch {
	case measured == nil:
		return wordIf(setting > 0, "up to "+count(setting))
	case math.Abs(*measured-float64(setting)) <= 0.01*float64(setting):
		return count(setting)
	}
	return count(int(math.Round(*measured))) + " on average"
}

// meanOf pools the valid points' requests, and divides among a request's choices.
func (r *run) meanOf(choices int, value metric) *float64 {
	var sum, requests float64
	for _, p := range pointsWhere(r.Points(), isValid) {
		weight := float64(p.Requests)
		if r.Predicted {
			weight = 1
		}
		if known(value(&p)) {
			sum, requests = sum+*value(&p)*weight, requests+weight
		}
	}
	if sum <= 0 || requests <= 0 {
		return nil
	}
	return new(sum / requests / float64(choices))
}

// costAmong names the cheapest run where it may, and otherwise gives the range.
func costAmong(rivals []*run) string {
	withPrice := withPrices(rivals)
	switch {
	case len(withPrice) == 0 || mayChoose(rivals) && rivals[0].Predicted && len(withPrice) > 1: // the lead names the cheapest
		return ""
	case len(withPrice) == 1:
		return withPrice[0].costSentence() + " [" + withPrice[0].name + "]"
	case mayChoose(rivals):
		return markedAll(rivals, cheapest(rivals))
	}
	cost := func(r *run) *float64 { return r.costPerMillion(r.throughput()) }
	slices.SortFunc(withPrice, func(a, b *run) int { return cmp.Compare(*cost(a), *cost(b)) })
	shown := func(r *run) string { return r.atMost(money(cost(r))) }
	return markedAll(rivals, "From "+shown(withPrice[0])+" to "+shown(withPrice[len(withPrice)-1])+" for a million requests, in the currency of the hourly prices.")
}
