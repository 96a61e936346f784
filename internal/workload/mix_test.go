package workload

import (
	"math"
	"testing"

	"github.com/servebench/servebench/results"
)

var threeClasses = []results.Class{{Weight: 0.5}, {Weight: 0.02}, {Weight: 0.48}}

func TestAnyWindowOfAMixHasItsWeights(t *testing.T) {
	for seed := range uint64(5) {
		d := newDealer(seed, threeClasses)
		for _, length := range []int{20, 100, 1000} {
			for from := 0; from < 300; from += 7 {
				counts := make([]float64, len(threeClasses))
				for i := range length {
					class, _ := d.classOf(from + i)
					counts[class]++
				}
				// Independent draws would be off by 16 in 1,000, on average.
				for class, count := range counts {
					if want := threeClasses[class].Weight * float64(length); math.Abs(count-want) > 5 {
						t.Fatalf("seed %d: %d requests from %d hold %g of class %d, want about %g", seed, length, from, count, class, want)
					}
				}
			}
		}
	}
}

func TestEachPodOrReplicaGetsTheWholeMix(t *testing.T) {
	const each = 4000
	d := newDealer(1, threeClasses)
	for _, stride := range []int{2, 3, 4, 8, 50, 64} {
		first := 0.0
		for i := range each {
			if class, _ := d.classOf(i*stride + 1); class == 0 {
				first++
			}
		}
		if math.Abs(first/each-0.5) > 0.03 {
			t.Errorf("one of %d gets a share of %g of the first class, want 0.5", stride, first/each)
		}
	}
}

func TestAClassNumbersItsRequestsWithoutGaps(t *testing.T) {
	d, seen, counts := newDealer(3, threeClasses), map[[2]int]bool{}, make([]int, len(threeClasses))
	for i := range 100 * mixBlock {
		class, number := d.classOf(i)
		seen[[2]int{class, number}] = true
		counts[class]++
	}
	for class, count := range counts {
		for number := range count {
			if !seen[[2]int{class, number}] {
				t.Fatalf("class %d has %d requests, and none is number %d", class, count, number)
			}
		}
	}
}
