package rating

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
)

const (
	// AnchorRating fixes the scale, on which 400 points are odds of ten to one.
	AnchorRating = 1114
	pointsPerLog = 400 / math.Ln10
	maxRating    = 9999
	z95          = 1.959963984540054
	// maxGroup bounds the dense matrix behind the intervals to 200 MB.
	maxGroup = 5000
)

// Options say how to rate.
type Options struct {
	// Earlier holds the stored records, whose ratings must not be lost or moved to another scale.
	Earlier []*results.Record
	// Anchor may be empty, for the model with the most battles in the largest group.
	Anchor string
	// MinBattles withholds the rating of a model with fewer. Its battles still inform the others'.
	MinBattles int
}

// Standing is one model's result, under the record's keys.
type Standing struct {
	SubmissionID string      `json:"submission_id"`
	NumBattles   int         `json:"num_battles"`
	NumWins      float64     `json:"num_wins"`
	WinRatio     float64     `json:"win_ratio"`
	Rating       *float64    `json:"celo_rating"`
	Interval     *[2]float64 `json:"celo_rating_interval"`
	Anchor       string      `json:"celo_rating_anchor"`
	Reason       string      `json:"celo_rating_reason,omitempty"`
}

// CopyTo replaces what a record says of battles.
func (s Standing) CopyTo(q *results.Quality) {
	q.NumBattles, q.NumWins, q.WinRatio = s.NumBattles, s.NumWins, &s.WinRatio
	q.CeloRating, q.CeloRatingInterval, q.CeloRatingAnchor, q.CeloRatingReason = s.Rating, s.Interval, s.Anchor, s.Reason
}

// Ladder holds every model: the rated ones from the best down, then the others by id.
type Ladder struct {
	Anchor    string
	Standings []Standing
	Warnings  []string
}

// Rate fits the strengths by maximum likelihood.
func (b *Battles) Rate(ctx context.Context, options Options) (Ladder, error) {
	var err error
	if options.Anchor == "" {
		if options.Anchor, err = b.storedAnchor(options.Earlier); err != nil {
			return Ladder{}, err
		}
	}
	g := newGraph(b)
	anchor := slices.IndexFunc(b.models, func(m model) bool { return m.id == options.Anchor })
	if options.Anchor == "" {
		anchor = g.defaultAnchor(b.models)
	} else if anchor < 0 {
		return Ladder{}, failure.Input("the anchor %.80q has no battle with another model; name one that has, such as %q",
			options.Anchor, b.models[g.defaultAnchor(b.models)].id)
	}
	ladder := Ladder{Anchor: b.models[anchor].id, Warnings: b.doubts()}
	obstacles := g.obstacles(anchor)
	for i, m := range b.models {
		ladder.Standings = append(ladder.Standings, Standing{
			SubmissionID: m.id, NumBattles: m.battles, NumWins: m.wins, WinRatio: m.wins / float64(m.battles),
			Anchor: ladder.Anchor, Reason: obstacles[i],
		})
	}
	if obstacles[anchor] != "" {
		ladder.warn("no model has chains of wins both to and from the anchor %q, so none is rated; add battles, or name another --anchor", ladder.Anchor)
	} else if err := ladder.rateGroup(ctx, b.pairs, anchor); err != nil {
		return Ladder{}, err
	}
	ladder.withhold(options.MinBattles)
	ladder.rank()
	return ladder, cmp.Or(ctx.Err(), ladder.checkKeeps(options.Earlier))
}

// rateGroup rates the models that have no reason against it. Their battles with the others
// all went one way, so they say nothing of the differences within the group.
func (l *Ladder) rateGroup(ctx context.Context, pairs []pair, anchor int) error {
	members, place := []int{anchor}, make([]int, len(l.Standings))
	for i, s := range l.Standings {
		if s.Reason == "" && i != anchor {
			place[i], members = len(members), append(members, i)
		}
	}
	if len(members) > maxGroup {
		return failure.Input("the anchor's group has %d models, more than the limit of %d; leave out the battles of retired models", len(members), maxGroup)
	}
	var inner []pair
	for _, p := range pairs {
		if l.Standings[p.a].Reason == "" && l.Standings[p.b].Reason == "" {
			inner = append(inner, pair{place[p.a], place[p.b], p.winsA, p.winsB})
		}
	}
	fitted, err := maximize(ctx, len(members), inner)
	if err != nil {
		return err
	}
	spreads, err := fitted.standardErrors(ctx)
	if err != nil {
		return err
	}
	for i, member := range members {
		s, strength, margin := &l.Standings[member], fitted.strength[i], z95*spreads[i]
		if margin*pointsPerLog > maxRating {
			s.Reason = "its battles leave it uncertain by more than the whole scale"
			continue
		}
		s.Rating, s.Interval = new(points(strength)), &[2]float64{points(strength - margin), points(strength + margin)}
	}
	return nil
}

func points(logStrength float64) float64 {
	return math.Round(100*min(max(AnchorRating+pointsPerLog*logStrength, 0), maxRating)) / 100
}

func (l *Ladder) withhold(minBattles int) {
	for i := range l.Standings {
		if s := &l.Standings[i]; s.NumBattles < minBattles {
			s.Rating, s.Interval = nil, nil
			s.Reason = strings.TrimPrefix(fmt.Sprintf("%s; fewer than %d battles", s.Reason, minBattles), "; ")
		}
	}
}

func (l *Ladder) rank() {
	height := func(s Standing) float64 { return *cmp.Or(s.Rating, new(-1.0)) }
	slices.SortStableFunc(l.Standings, func(x, y Standing) int { return cmp.Compare(height(y), height(x)) })
	if i := slices.IndexFunc(l.Standings, func(s Standing) bool { return height(s) == 0 || height(s) == maxRating }); i >= 0 {
		l.warn("ratings beyond 0 to %d, such as that of %q, are shown at the scale's end; name an --anchor nearer the middle", maxRating, l.Standings[i].SubmissionID)
	}
}

func (l *Ladder) warn(format string, args ...any) {
	l.Warnings = append(l.Warnings, fmt.Sprintf(format, args...))
}

// doubts names what in the file may be a mistake.
func (b *Battles) doubts() (doubts []string) {
	if b.mirrors > 0 {
		doubts = append(doubts, fmt.Sprintf("battles of a model against itself were left out (rows: %d, the first at line %d); check their ids", b.mirrors, b.firstMirrorLine))
	}
	spelled := map[string]string{}
	for _, m := range b.models {
		folded := strings.ToLower(m.id)
		if other, seen := spelled[folded]; seen {
			return append(doubts, fmt.Sprintf("%q and %q are rated as two models; spell them alike if they are one", other, m.id))
		}
		spelled[folded] = m.id
	}
	return doubts
}
