package workload

import (
	"math"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// mixBlock requests in a row are shuffled. In a fixed pattern, a pod or replica that takes every second one might get one class alone.
const mixBlock = 8

// Mix gives each arrival to one of the classes, whose source it then takes its next request from.
func Mix(seed int64, classes []results.Class, sources []loadgen.Source) loadgen.Source {
	deal := newDealer(uint64(seed), classes)
	return func(series string, index int) loadgen.Request {
		class, number := deal.classOf(index)
		request := sources[class](series, number)
		request.Class = classes[class].Name
		return request
	}
}

// dealer lets each class in turn take its share, evenly spaced, of the arrivals that those before it left.
type dealer struct {
	seed uint64
	// shares are of what is left for the class, and phases say where its spacing begins.
	shares, phases []float64
}

func newDealer(seed uint64, classes []results.Class) dealer {
	d := dealer{seed: seed, shares: make([]float64, len(classes)), phases: make([]float64, len(classes))}
	left := 0.0
	for i := len(classes) - 1; i >= 0; i-- {
		left += classes[i].Weight
		d.shares[i], d.phases[i] = classes[i].Weight/left, stream(seed, "mix phase", i).Float64()
	}
	return d
}

// classOf also numbers the arrival within its class, without gaps, so that a class's dataset is used in full.
func (d dealer) classOf(index int) (class, number int) {
	block := index / mixBlock
	number = block*mixBlock + stream(d.seed, "mix", block).Perm(mixBlock)[wrap(index, mixBlock)]
	for ; class < len(d.shares)-1; class++ {
		takenBy := func(n int) int { return int(math.Floor(float64(float64(n)*d.shares[class]) + d.phases[class])) }
		before := takenBy(number)
		if takenBy(number+1) > before {
			return class, before
		}
		number -= before
	}
	return class, number
}
