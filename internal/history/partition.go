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

// partition finds the level and sloped pieces with the least squared error, where each piece
// and each slope costs penalty. Trying every partition finds a short dip in a long history,
// which splitting in halves would miss.
func partition(kept []observation, penalty float64) (pieces []piece) {
	n := len(kept)
	sum, moment := make([]float64, n+1), make([]float64, n+1)
	perCount, perSpread := make([]float64, n+1), make([]float64, n+1)
	for i, o := range kept {
		y, count := o.y-kept[0].y, float64(i+1)
		sum[i+1], moment[i+1] = sum[i]+y, moment[i]+float64(i)*y
		perCount[i+1], perSpread[i+1] = 1/count, 12/(count*(count*count-1))
	}
	// gain[end] is the most of the squares before end that pieces explain, less their cost.
	gain, last := make([]float64, n+1), make([]piece, n+1)
	for end := 1; end <= n; end++ {
		best, from, sloped := math.Inf(-1), 0, false
		for first := 0; first <= end-shortestLevel; first++ {
			count, total := end-first, sum[end]-sum[first]
			level := gain[first] + total*total*perCount[count] - penalty
			if level > best {
				best, from, sloped = level, first, false
			}
			tilt := moment[end] - moment[first] - total*float64(first+end-1)/2
			if creep := level + tilt*tilt*perSpread[count] - penalty; creep > best && count >= shortestCreep {
				best, from, sloped = creep, first, true
			}
		}
		gain[end], last[end] = best, piece{first: from, end: end, sloped: sloped}
	}
	for end := n; end > 0; end = last[end].first {
		p := last[end]
		count, total := end-p.first, sum[end]-sum[p.first]
		p.mean, p.spread = kept[0].y+total*perCount[count], 1/perSpread[count]
		p.slope = (moment[end] - moment[p.first] - total*float64(p.first+end-1)/2) / p.spread
		pieces = append(pieces, p)
	}
	slices.Reverse(pieces)
	return pieces
}
