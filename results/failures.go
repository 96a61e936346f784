package results

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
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

func describeFailures(failed, requests int, classes map[ErrorClass]int, examples map[ErrorClass]string) string {
	text := fmt.Sprintf("%d of %d requests failed", failed, requests)
	if len(classes) == 0 {
		return text
	}
	commonest := slices.MaxFunc(slices.Sorted(maps.Keys(classes)), func(a, b ErrorClass) int {
		return cmp.Compare(classes[a], classes[b])
	})
	return fmt.Sprintf("%s, %d as %s (%s)", text, classes[commonest], commonest, examples[commonest])
}
