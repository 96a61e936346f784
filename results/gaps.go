package results

import (
	"maps"
	"math"
	"slices"
)

const (
	// maxGapMicros is an hour; a longer gap is counted as that.
	maxGapMicros = 3600e6
	// Gaps of up to a second come too often for a map. They are counted in pages, each made when first needed.
	gapPages, gapsInPage = 1024, 1024
	// mostKeptGaps is how many gaps the standard error of an ITL figure rests on.
	mostKeptGaps = 1 << 16
)

// gapPool counts the gaps between chunks by their microseconds, so that its percentiles are exact however many there are.
type gapPool struct {
	short            []*[gapsInPage]uint32
	long             map[int64]uint32
	count, sumMicros float64
}

func (g *gapPool) add(gapsMicros []int64) {
	if g.short == nil && len(gapsMicros) > 0 {
		g.short, g.long = make([]*[gapsInPage]uint32, gapPages), map[int64]uint32{}
	}
	for _, gap := range gapsMicros {
		gap = min(max(gap, 0), maxGapMicros)
		g.sumMicros += float64(gap)
		page := gap / gapsInPage
		if page >= gapPages {
			g.long[gap]++
			continue
		}
		if g.short[page] == nil {
			g.short[page] = new([gapsInPage]uint32)
		}
		g.short[page][gap%gapsInPage]++
	}
	g.count += float64(len(gapsMicros))
}

func (g *gapPool) statistics() statistics {
	// upTo counts the gaps of at most each length.
	var seconds, upTo []float64
	seen := 0.0
	note := func(gap int64, count uint32) {
		if count > 0 {
			seen += float64(count)
			seconds, upTo = append(seconds, float64(gap)/1e6), append(upTo, seen)
		}
	}
	for page, counts := range g.short {
		for i := 0; counts != nil && i < gapsInPage; i++ {
			note(int64(page*gapsInPage+i), counts[i])
		}
	}
	for _, gap := range slices.Sorted(maps.Keys(g.long)) {
		note(gap, g.long[gap])
	}
	ranked := func(rank float64) float64 {
		i, _ := slices.BinarySearch(upTo, min(rank+1, seen))
		return seconds[i]
	}
	return func(p float64) *float64 {
		if p == 0 || seen == 0 {
			return ratio(g.sumMicros/1e6, g.count)
		}
		rank, share := math.Modf((seen - 1) * p / 100)
		return new(ranked(rank) + (ranked(rank+1)-ranked(rank))*share)
	}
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
