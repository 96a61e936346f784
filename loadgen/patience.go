package loadgen

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/servebench/servebench/results"
)

// patience is how long a request may take; zero means no bound. An impatient one then hangs up, and any other times out.
type patience struct {
	limit     time.Duration
	impatient bool
}

// patienceOf takes a request's index within the load.
func (g *leg) patienceOf(index int) patience {
	timeout, hangUp := g.series.Timeout, g.series.HangUp
	if hangUp.Share > 0 && (timeout == 0 || hangUp.After < timeout) && chosen(g.load.share.nth(index), hangUp.Share) {
		return patience{hangUp.After, true}
	}
	return patience{limit: timeout}
}

// chosen picks one number in every 1/share. Its place among them varies, since a fixed
// stride would keep hitting the same replica, turn of a conversation or class of a mix.
func chosen(number int, share float64) bool {
	const rounding = 1e-7
	first := func(block float64) int { return int(math.Ceil((block - rounding) / share)) }
	block := math.Floor(float64(number)*share + rounding)
	from, to := first(block), first(block+1)
	var random rand.PCG
	random.Seed(uint64(block), uint64(block))
	return number == from+int(random.Uint64()%uint64(max(to-from, 1)))
}

// runOut gives its class to a request that lasted to the limit.
func (p patience) runOut(sample *results.Sample) {
	if p.impatient {
		sample.Error, sample.Detail = results.ClassHungUp, ""
		return
	}
	sample.Error, sample.Detail = results.ClassTimeout, "the timeout passed while the request waited under the cap on requests in flight"
}
