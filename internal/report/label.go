package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
)

// assignLabels names each run by what differs between the runs: GPU, variant and
// model. Runs that are still alike get their quantization, engine, tool, kind of load, id, folder or position.
func assignLabels(runs []*run) {
	gpu := func(r *run) string { return strings.TrimPrefix(r.hardware(), "one ") }
	variant := func(r *run) string { return clean(r.Setup.Variant) }
	quantization := func(r *run) string { return clean(r.Setup.Quantization) }
	engine := func(r *run) string { return clean(r.Setup.Engine) }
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
	for _, facet := range []func(*run) string{quantization, engine, (*run).tool, (*run).loadKind, id, folder, parent} {
		for _, alike := range byLabel(runs) {
			addFacets(alike, facet)
		}
	}
	for _, r := range runs {
		r.label = cmp.Or(r.label, id(r), r.model(), "run")
	}
	alike := byLabel(runs)
	for i, r := range runs {
		if len(alike[r.label]) > 1 {
			r.label += fmt.Sprintf(" #%d", i+1)
		}
		r.label = r.origin().after(r.label)
	}
}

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

func byLabel(runs []*run) map[string][]*run {
	groups := map[string][]*run{}
	for _, r := range runs {
		groups[r.label] = append(groups[r.label], r)
	}
	return groups
}
