package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/servebench/servebench/results"
)

// assignLabels names each run by what differs between the runs: GPUs, variant and model. Runs that are still
// alike get their quantization, engine, tool, kind of load, name with commit and branch, id, tags, date, folder or position.
func assignLabels(runs []*run) {
	gpu := func(r *run) string { return strings.TrimPrefix(r.hardware(), "one ") }
	variant := func(r *run) string { return clean(r.Setup.Variant) }
	quantization := func(r *run) string { return wordIf(!r.Predicted, clean(r.Setup.Quantization)) }
	engine := func(r *run) string { return clean(r.Setup.Engine) }
	version := func(r *run) string { return clean(r.Environment.EngineVersion) }
	name := func(r *run) string { return clean(r.Setup.Scenario) }
	commit := func(r *run) string { return clean(r.ShortCommit()) }
	branch := func(r *run) string { return clean(r.Labels()["branch"]) }
	tags := func(r *run) string { return clean(results.LabelText(r.Tags)) }
	day := func(r *run) string { return wordIf(!r.Timestamp.IsZero(), r.Timestamp.UTC().Format(time.DateOnly)) }
	hour := func(r *run) string { return wordIf(!r.Timestamp.IsZero(), r.Timestamp.UTC().Format("15:04:05 UTC")) }
	id := func(r *run) string { return clean(r.SubmissionID) }
	folder := func(r *run) string {
		if r.stored.Dir == "" {
			return ""
		}
		return clean(filepath.Base(r.stored.Dir))
	}
	// The first runs of two output folders have one id, and so one folder name.
	parent := func(r *run) string { return clean(strings.Trim(filepath.Base(filepath.Dir(r.stored.Dir)), "./")) }

	addFacets(runs, gpu, variant, (*run).model)
	if all := predictions(runs); differ(all, (*run).predictedFormat) {
		for _, r := range all {
			r.label = joinPresent(" ", cmp.Or(r.label, gpu(r)), r.predictedFormat())
		}
	}
	for _, facets := range [][]func(*run) string{
		{quantization}, {engine}, {(*run).tool}, {(*run).loadKind}, {version}, {name, commit, branch}, {id}, {day}, {tags}, {hour}, {folder}, {parent},
	} {
		for _, alike := range groupBy(runs, labelOf) {
			addFacets(alike, facets...)
		}
	}
	for _, r := range runs {
		r.label = cmp.Or(r.label, id(r), r.model(), "run")
	}
	mixed := differ(runs, (*run).kind)
	for _, alike := range groupBy(runs, labelOf) {
		for _, r := range alike {
			r.name, r.mixed = r.label+wordIf(len(alike) > 1, fmt.Sprintf(" #%d", r.index+1)), mixed
			if r.label = r.name; mixed {
				r.label = r.origin().after(r.name)
			}
		}
	}
}

// labelOf counts the origin, which the label gets where it differs.
func labelOf(r *run) [2]string { return [2]string{r.label, r.kind()} }

// heading names the run where nothing else gives its origin.
func (r *run) heading() string { return r.origin().after(r.name) }

// addFacets extends the labels with each facet in which the runs differ.
func addFacets(runs []*run, facets ...func(*run) string) {
	for _, facet := range facets {
		if differ(runs, facet) {
			for _, r := range runs {
				r.label = joinPresent(", ", r.label, facet(r))
			}
		}
	}
}
