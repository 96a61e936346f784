package rating

import (
	"slices"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
)

const replaceAdvice = "give the whole history of battles, or --replace to store these ratings anyway"

// storedAnchor is the anchor of most stored ratings, or "" if there is none or the battles concern no stored run.
func (b *Battles) storedAnchor(earlier []*results.Record) (anchor string, err error) {
	fought := func(id string) bool { return slices.ContainsFunc(b.models, func(m model) bool { return m.id == id }) }
	uses, concerned := map[string]int{}, false
	for _, record := range earlier {
		concerned = concerned || fought(record.SubmissionID)
		if record.CeloRating == nil || record.CeloRatingAnchor == "" {
			continue
		}
		if uses[record.CeloRatingAnchor]++; uses[record.CeloRatingAnchor] > uses[anchor] {
			anchor = record.CeloRatingAnchor
		}
	}
	switch {
	case anchor == "" || fought(anchor):
		return anchor, nil
	case !concerned:
		return "", nil
	}
	return "", failure.Input("the stored ratings are relative to %q, which has no battle in the file; %s", anchor, replaceAdvice)
}

// checkKeeps refuses a ladder that knows less of a model than its stored run does.
func (l *Ladder) checkKeeps(earlier []*results.Record) error {
	for _, record := range earlier {
		i := slices.IndexFunc(l.Standings, func(s Standing) bool { return s.SubmissionID == record.SubmissionID })
		if i < 0 {
			continue
		}
		switch now := l.Standings[i]; {
		case now.NumBattles < record.NumBattles:
			return failure.Input("%q has %d battles in the file and %d in its stored run; %s", now.SubmissionID, now.NumBattles, record.NumBattles, replaceAdvice)
		case now.Rating == nil && record.CeloRating != nil:
			return failure.Input("%q would lose its stored rating (%s); --replace stores these ratings anyway", now.SubmissionID, now.Reason)
		}
	}
	return nil
}
