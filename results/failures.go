package results

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// failureCount counts failures by class and keeps the first message of each.
type failureCount struct {
	total    int
	classes  map[ErrorClass]int
	examples map[ErrorClass]string
}

func (f *failureCount) add(sample *Sample) {
	if sample.OK() {
		return
	}
	if f.classes == nil {
		f.classes, f.examples = map[ErrorClass]int{}, map[ErrorClass]string{}
	}
	if f.classes[sample.Error] == 0 {
		f.examples[sample.Error] = sample.Detail
	}
	f.classes[sample.Error]++
	f.total++
}

func (f *failureCount) snapshot() (map[ErrorClass]int, map[ErrorClass]string) {
	classes := map[ErrorClass]int{}
	maps.Copy(classes, f.classes)
	return classes, maps.Clone(f.examples)
}

func commonestFirst(classes map[ErrorClass]int) []ErrorClass {
	return slices.SortedFunc(maps.Keys(classes), func(a, b ErrorClass) int {
		return cmp.Or(cmp.Compare(classes[b], classes[a]), cmp.Compare(a, b))
	})
}

// describeFailures names every class. It quotes only the commonest, since a server's words may be long.
func describeFailures(failed, requests int, classes map[ErrorClass]int, examples map[ErrorClass]string) string {
	parts := []string{fmt.Sprintf("%d of %d requests failed", failed, requests)}
	for i, class := range commonestFirst(classes) {
		part := fmt.Sprintf("%d as %s", classes[class], class)
		if i == 0 {
			part += " (" + examples[class] + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}
