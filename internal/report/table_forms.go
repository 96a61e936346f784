package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/results"
)

// formTable shows how many replies were the tool calls or the JSON that their requests asked for.
func (r *run) formTable() *table {
	t := r.newTable("Tool calls and JSON by "+r.axis().name, r.loadColumn(r.axis()),
		numbers("Called", "% of replies"), numbers("Valid calls", "%"), numbers("Valid JSON", "%"), numbers("At token limit", "%"))
	all := map[results.Form]int{}
	for _, p := range r.rows() {
		if len(p.Forms) > 0 {
			t.addPoint(&p, percent(p.Figure("call_rate")), percent(p.Figure("valid_call_rate")), percent(p.Figure("valid_json_rate")), percent(p.Figure("cut_rate")))
		}
		for form, count := range p.Forms {
			all[form] += count
		}
	}
	var counts []string
	for _, form := range slices.SortedFunc(maps.Keys(all), func(a, b results.Form) int { return cmp.Or(all[b]-all[a], cmp.Compare(a, b)) }) {
		counts = append(counts, fmt.Sprintf("%d %s", all[form], clean(string(form))))
	}
	t.dropEmptyColumns(1)
	t.noteOnce("Replies: " + strings.Join(counts, ", ") + ".")
	return t
}
