package results

import (
	"math"
	"strings"
	"testing"
)

func TestAClassThatWasNeverMeasuredIsNamed(t *testing.T) {
	r := &Record{Mix: []Class{{Name: "usual"}, {Name: "rare"}}}
	r.Latencies = []Point{{BatchSize: 2, Valid: true, Requests: 9, Classes: []Point{{Name: "usual", Requests: 9}, {Name: "rare"}}}}
	if found := unseenClass.find(r); len(found) != 1 || !strings.Contains(unseenClass.word(r, found[0]), "batch size 2 no request of the class rare") {
		t.Errorf("got %v", found)
	}
	r.Latencies[0].Classes[1].Requests = 1
	if found := unseenClass.find(r); len(found) > 0 {
		t.Errorf("got %v", found)
	}
}

func TestAPoolOfPrefixesIsWarnedOfUntilItHasBeenSent(t *testing.T) {
	// Half of each prompt is its prefix, so a hit rate of 0.3 says that two in five were new.
	pool := Workload{SharedPrefix: 100, Prefixes: 50}
	for ideal, want := range map[float64]float64{0: 1, 0.3: 0.4, 0.49: 0} {
		part := Point{Name: "rag", BatchSize: 2, Valid: true, InputTokensMean: new(200.0)}
		if ideal > 0 {
			part.IdealCacheHitRate = &ideal
		}
		alone := &Record{Workload: pool, Latencies: []Point{part}}
		mixed := &Record{Mix: []Class{{Name: "rag", Workload: pool}}, Latencies: []Point{{BatchSize: 2, Valid: true, Classes: []Point{part}}}}
		for _, r := range []*Record{alone, mixed} {
			got := 0.0
			for _, w := range coldPrefixes.find(r) {
				got += w.Values["share"]
			}
			if math.Abs(got-want) > 1e-9 {
				t.Errorf("at a hit rate of %g with %d classes, got %g, want %g", ideal, len(r.Mix), got, want)
			}
		}
	}
}
