package results

import (
	"fmt"
	"maps"
	"slices"
)

// AimedElsewhere reports a search that chose its points for other limits than the record now has.
func (r *Record) AimedElsewhere() bool {
	return r.Setup.Search && r.JudgedAgain != nil && !maps.Equal(r.JudgedAgain.OwnLimits, orBlank(r.SLO).All())
}

// widenForOtherAim allows for points that only showed a search the way. It would have gone on until it had a
// point surely within the limits, and rates close enough together that no knee could lie between them.
func (s *SLO) widenForOtherAim(points []Point) {
	if s.Interval == nil {
		return
	}
	limits, points := s.All(), usablePoints(points)
	surelyWithin := func(p Point) bool {
		usage, stdErr, _ := limits.Usage(&p)
		return limits.keptBy(&p) && usage+2*stdErr <= 1
	}
	if !slices.ContainsFunc(points, surelyWithin) {
		s.Interval[0], s.LoadAtLeast = 0, new(0.0)
	}
	if i := slices.IndexFunc(points, func(p Point) bool { return p.Rate > s.Load() && !limits.keptBy(&p) }); i >= 0 && points[i].Served() > s.Interval[1] {
		s.Interval[1], s.LoadAtMost = points[i].Served(), new(max(*s.LoadAtMost, s.Load()*points[i].Served() / *s.Throughput))
	}
}

var aimedElsewhere = check{
	code: "aimed_elsewhere",
	find: func(r *Record) []Warning { return warningIf(r.AimedElsewhere() && len(r.Points()) > 0, nil) },
	word: saying("The search chose its loads for the run's own limits, so it may have few requests near this answer, and a wide interval. " +
		"For a closer answer, search with these limits (bench sweep)."),
}

var judgedByFigures = check{
	code: "judged_without_samples",
	find: func(r *Record) []Warning {
		if lacking := orBlank(r.JudgedAgain).Lacking; lacking != "" {
			return []Warning{{Detail: lacking}}
		}
		return nil
	},
	word: func(r *Record, w Warning) string {
		return fmt.Sprintf("The run was judged again from its stored figures, since %s. Those give no goodput, attainment or recovery, no other percentile, "+
			"and no standard error of a percentile, so the interval leaves out that noise. %s.", w.Detail,
			r.setting("Name the run's whole folder, or measure it again", "Import a file that lists each request"))
	},
}
