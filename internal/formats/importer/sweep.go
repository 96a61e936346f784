package importer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/results"
)

// Mean lengths that differ by more than sameWorkload are another workload. Past sameLengths they earn a warning.
const sameWorkload, sameLengths = 0.25, 0.05

// sameSitting is how far apart in time files may be that name no server, and still be taken for one sweep.
const sameSitting = 24 * time.Hour

// ofOneRun matches the keys whose values differ between the points of a sweep.
var ofOneRun = regexp.MustCompile(`(?i)(^|_)(date|time|timestamp|run|file|filename|path)($|_)`)

// setMarks keeps a result's texts, which include the user's --metadata, unless one only repeats the load.
func (m *measurement) setMarks(keys map[string]json.RawMessage, skip func(key string) bool) {
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		value := string(keys[key])
		if !strings.HasPrefix(value, `"`) && key != "port" || skip(key) || ofOneRun.MatchString(key) {
			continue
		}
		if figure, err := strconv.ParseFloat(strings.Trim(value, `"`), 64); err != nil || figure != m.point.Load() || !ofTheLoad.MatchString(key) {
			m.marks += key + "=" + value + "\n"
		}
	}
}

var ofTheLoad = regexp.MustCompile(`(?i)conc|rate|qps|rps|batch|users|load`)

// anonymous reports a result that does not say which server it measured.
func (m *measurement) anonymous() bool { return m.url == "" && m.label == "" }

// markFolders keeps apart the anonymous results of a folder that holds several of them, as a100/ and h100/ do.
func markFolders(measurements []*measurement) {
	counts := map[string]int{}
	for _, m := range measurements {
		counts[m.tool+filepath.Dir(m.path)]++
	}
	for _, m := range measurements {
		if folder := filepath.Dir(m.path); m.anonymous() && counts[m.tool+folder] > 1 {
			m.marks += folder
		}
	}
}

// sweeps makes one run of the measurements that differ only in their load. A load that
// comes again begins another run: the two may be a baseline and a candidate.
func sweeps(measurements []*measurement) (drafts []*draft) {
	var groups [][]*measurement
	markFolders(measurements)
	for _, m := range measurements {
		m.complete()
		i := slices.IndexFunc(groups, func(group []*measurement) bool { return !slices.ContainsFunc(group, m.excludes) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], m)
	}
	for _, group := range groups {
		slices.SortFunc(group, func(a, b *measurement) int { return cmp.Compare(a.point.Load(), b.point.Load()) })
		drafts = append(drafts, sweepOf(group))
	}
	return drafts
}

func (m *measurement) excludes(other *measurement) bool {
	if m.setting != other.setting || m.point.Load() == other.point.Load() || m.askedInput != other.askedInput || m.askedOutput != other.askedOutput {
		return true
	}
	if m.anonymous() && m.path != other.path && m.began.Sub(other.began).Abs() > sameSitting {
		return true
	}
	return m.askedInput == 0 && m.lengthsApart(other) > sameWorkload
}

// lengthsApart is the larger relative difference of the mean input and output lengths.
func (m *measurement) lengthsApart(other *measurement) float64 {
	apart := func(a, b *float64) float64 {
		if a == nil || b == nil {
			return 0
		}
		return max(*a, *b)/min(*a, *b) - 1
	}
	return max(apart(m.point.InputTokensMean, other.point.InputTokensMean), apart(m.point.OutputTokensMean, other.point.OutputTokensMean))
}

func sweepOf(group []*measurement) *draft {
	first := group[0]
	d := &draft{series: map[string][]results.Sample{}, record: results.Record{
		Status: results.Deployed, Timestamp: first.began.UTC(), Simulated: first.simulated, ModelRepo: cmp.Or(first.model, "unknown-model"),
		Setup:            results.Setup{Variant: first.label, URL: withoutSecrets(first.url)},
		Workload:         results.Workload{API: first.api, Stream: !first.unstreamed},
		GenerationParams: first.lengths(),
	}}
	r := &d.record
	if !first.simulated {
		d.warn("%s divides its requests by its whole run, start and drain included, where bench counts a steady window. "+
			"With few requests for each worker its throughput is the lower one.", first.tool)
	}
	var files []string
	for i, m := range group {
		if name := filepath.Base(m.path); !slices.Contains(files, name) {
			files = append(files, name)
		}
		if m.began.Before(r.Timestamp) {
			r.Timestamp = m.began.UTC()
		}
		if m.window != nil {
			m.window.Series, m.window.Origin = fmt.Sprintf("point-%d", i+1), m.began.UTC()
			slices.SortStableFunc(m.samples, func(a, b results.Sample) int { return cmp.Compare(a.Start+a.Latency, b.Start+b.Latency) })
			m.point.Windows, m.point.Sent, d.series[m.window.Series] = []results.Window{*m.window}, len(m.samples), m.samples
		}
		if m.point.Rate > 0 {
			r.Rates = append(r.Rates, m.point)
		} else {
			r.Latencies = append(r.Latencies, m.point)
		}
		for _, note := range m.notes {
			d.warn("%s", note)
		}
		if m.lengthsApart(first) > sameLengths {
			d.warn("The points' mean token counts differ by over %.0f%%, so they did not measure quite the same work. Fix the lengths, and ignore EOS.", 100*sameLengths)
		}
	}
	if slices.ContainsFunc(group, func(m *measurement) bool { return m.path != first.path }) {
		d.warn("%d results were joined as one sweep (%s), since they have one model and workload and nothing tells their servers apart. "+
			"If they measured different set-ups, import each in a command of its own.", len(group), strings.Join(files, ", "))
	}
	r.Imported = &results.Import{Tool: first.tool, Version: first.version, File: strings.Join(files, ", ")}
	return d
}

// lengths are what the gate and history compare workloads by. Without the tool's settings, the
// mean prompt stands in, and the mean reply where it is whole, as forced ones are.
func (m *measurement) lengths() results.GenerationParams {
	params := results.GenerationParams{BestOf: 1, MaxInputTokens: m.askedInput, MaxOutputTokens: m.askedOutput}
	if mean := m.point.InputTokensMean; mean != nil && m.askedInput == 0 {
		params.MaxInputTokens = number{value: math.Round(*mean)}.count()
	}
	if mean := m.point.OutputTokensMean; mean != nil && m.askedOutput == 0 && *mean == math.Round(*mean) {
		params.MaxOutputTokens = number{value: *mean}.count()
	}
	return params
}
