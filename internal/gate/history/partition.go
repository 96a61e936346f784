package history

import (
	"math"
	"slices"
)

const (
	shortestLevel = 3
	shortestCreep = 8
)

// piece is a least-squares fit to the observations from first up to end.
type piece struct {
	first, end  int
	sloped      bool
	mean, slope float64
	// spread is the sum of the squared distances from the piece's middle.
	spread float64
}

// at returns the fitted value at a position, and its variance in units of the noise's.
func (p piece) at(position int) (y, variance float64) {
	y, variance = p.mean, 1/float64(p.end-p.first)
	if p.sloped {
		distance := float64(position) - float64(p.first+p.end-1)/2
		y, variance = y+p.slope*distance, variance+distance*distance/p.spread
	}
	return y, variance
}

// explained is the sum of the fitted values' squares; the more, the smaller the error.
func (p piece) explained() float64 {
	squares := p.mean * p.mean * float64(p.end-p.first)
	if p.sloped {
		squares += p.slope * p.slope * p.spread
	}
	return squares
}

// sums holds the running totals of y and of position times y, which fit any piece in constant time.
type sums struct{ total, moment []float64 }

func (s sums) fit(first, end int, sloped bool) piece {
	count, total := float64(end-first), s.total[end]-s.total[first]
	spread := count * (count*count - 1) / 12
	return piece{first, end, sloped, total / count, (s.moment[end] - s.moment[first] - total*float64(first+end-1)/2) / spread, spread}
}

// partition finds the level and sloped pieces with the least squared error, where each piece
// and each slope costs penalty. Trying every partition finds a short dip in a long history,
// which splitting in halves would miss.
func partition(kept []observation, sigma, penalty float64) (pieces []piece) {
	n := len(kept)
	s := sums{make([]float64, n+1), make([]float64, n+1)}
	perCount, perSpread := make([]float64, n+1), make([]float64, n+1)
	for i, o := range kept {
		count := float64(i + 1)
		s.total[i+1], s.moment[i+1] = s.total[i]+o.y, s.moment[i]+float64(i)*o.y
		perCount[i+1], perSpread[i+1] = 1/count, 12/(count*(count*count-1))
	}
	// gain[end] is the most that pieces explain before end, less their cost. The inner loop is fit without its divisions.
	gain, last := make([]float64, n+1), make([]piece, n+1)
	for end := 1; end <= n; end++ {
		best, from, sloped := math.Inf(-1), 0, false
		for first := 0; first <= end-shortestLevel; first++ {
			count, total := end-first, s.total[end]-s.total[first]
			level := gain[first] + total*total*perCount[count] - penalty
			if level > best {
				best, from, sloped = level, first, false
			}
			tilt := s.moment[end] - s.moment[first] - total*float64(first+end-1)/2
			if creep := level + tilt*tilt*perSpread[count] - penalty; creep > best && count >= shortestCreep {
				best, from, sloped = creep, first, true
			}
		}
		gain[end], last[end] = best, s.fit(from, end, sloped)
	}
	for end := n; end > 0; end = last[end].first {
		pieces = append(pieces, last[end])
	}
	slices.Reverse(pieces)
	for i := 1; i < len(pieces); i++ {
		if pieces[i-1].sloped || pieces[i].sloped {
			pieces[i-1], pieces[i] = s.join(pieces[i-1], pieces[i], sigma, penalty)
		}
	}
	return pieces
}

// join moves a border to where the pieces meet, unless a jump there is worth the penalty.
// Otherwise creep's first runs hide in the level before it, and an innocent commit is blamed for a step.
func (s sums) join(before, after piece, sigma, penalty float64) (piece, piece) {
	best := before.explained() + after.explained() - penalty
	for border := before.first + shortestLevel; border <= after.end-shortestLevel; border++ {
		left, right := s.fit(before.first, border, before.sloped), s.fit(border, after.end, after.sloped)
		from, fromVariance := left.at(border)
		to, toVariance := right.at(border)
		if explained := left.explained() + right.explained(); explained > best && math.Abs(to-from) < sigma*math.Sqrt(fromVariance+toVariance) {
			best, before, after = explained, left, right
		}
	}
	return before, after
}
