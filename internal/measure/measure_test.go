package measure

import (
	"testing"

	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/results"
)

func TestOnlyTheServersFailuresCountAgainstTheModel(t *testing.T) {
	for _, c := range []struct {
		classes map[results.ErrorClass]int
		want    results.Outcome
	}{
		{map[results.ErrorClass]int{results.ClassConnect: 3}, results.OutcomeModelFailed},
		{map[results.ErrorClass]int{results.ClassConnect: 4}, results.OutcomeNotMeasured},
		{map[results.ErrorClass]int{results.ClassClient: 1}, results.OutcomeNotMeasured},
	} {
		if got := runstore.OutcomeOf(blame(c.classes[results.ClassClient] > 0, c.classes, 4, "failed")); got != c.want {
			t.Errorf("%v of 4 requests: outcome %s, want %s", c.classes, got, c.want)
		}
	}
}
