package results

import (
	"math"
)

const (
	// maxGapMicros is an hour; a longer gap is counted as that.
	maxGapMicros = 3600e6
	// Gaps of up to a second come too often to keep each. They are counted in pages, each made when first needed.
	gapPages, gapsInPage = 1024, 1024
	// mostKeptGaps is how many gaps the standard error of an ITL figure rests on.
	mostKeptGaps = 1 << 16
)

// gapPool counts the gaps between chunks by their microseconds, so that its percentiles are exact however many there are.
type gapPool struct {
	short            []*[gapsInPage]uint32
	long             numbers
	count, sumMicros float64
}

func (g *gapPool) add(gapsMicros []int64) {
	if g.short == nil && len(gapsMicros) > 0 {
		g.short = make([]*[gapsInPage]uint32, gapPages)
	}
	for _, gap := range gapsMicros {
		gap = min(max(gap, 0), maxGapMicros)
		g.sumMicros += float64(gap)
		page := gap / gapsInPage
		if page >= gapPages {
			g.long.Append(float64(gap) / 1e6)
			continue
		}
		if g.short[page] == nil {
			g.short[page] = new([gapsInPage]uint32)
		}
		g.short[page][gap%gapsInPage]++
	}
	g.count += float64(len(gapsMicros))
}

// statistics takes the long gaps, sorted.
func (g *gapPool) statistics(long *numbers) statistics {
	ranked := func(rank float64) float64 {
		rank = min(rank, g.count-1)
		if short := g.count - float64(long.Len()); rank >= short {
			return long.At(int(rank - short))
		}
		return float64(g.shortAt(int64(rank))) / 1e6
	}
	return func(p float64) *float64 {
		if p == 0 || g.count == 0 {
			return ratio(g.sumMicros/1e6, g.count)
		}
		rank, share := math.Modf((g.count - 1) * p / 100)
		low, high := ranked(rank), ranked(rank+1)
		return new(low + (high-low)*share)
	}
}

// shortAt gives the microseconds of the gap that has so many before it.
func (g *gapPool) shortAt(rank int64) int {
	for page, counts := range g.short {
		for i := 0; counts != nil && i < gapsInPage; i++ {
			rank -= int64(counts[i])
			if rank < 0 {
				return page*gapsInPage + i
			}
		}
	}
	return gapPages * gapsInPage
}

// gapSeries keeps evenly spaced gaps in the order in which their requests ended, since that order shows their noise.
type gapSeries struct {
	seconds []float64
	// skip gaps are left out after each one that is kept.
	skip, seen int
}

func (s *gapSeries) add(gapsMicros []int64) {
	// Gaps often repeat in twos and fours, which an even step would follow.
	const thinning = 3
	for _, gap := range gapsMicros {
		if s.seen%(s.skip+1) == 0 {
			s.seconds = append(s.seconds, float64(gap)/1e6)
		}
		s.seen++
		if len(s.seconds) < mostKeptGaps {
			continue
		}
		kept := s.seconds[:0]
		for i := 0; i < len(s.seconds); i += thinning {
			kept = append(kept, s.seconds[i])
		}
		s.seconds, s.skip = kept, thinning*(s.skip+1)-1
	}
}
