package results

import "fmt"

// ofJudging makes a check's search from one of a finished scoring.
func ofJudging(find func(*Judging) []Warning) func(*Record) []Warning {
	return func(r *Record) []Warning {
		if r.FamilyFriendly == nil || r.FamilyFriendly.Interval == nil {
			return nil
		}
		return find(r.FamilyFriendly)
	}
}

var judgingRemark = check{
	code: "judging",
	find: ofJudging(func(j *Judging) []Warning { return remarks(j.Warnings) }),
	word: wordRemark,
}

var repeatedConversations = check{
	code: "repeated_conversations",
	find: ofJudging(func(j *Judging) []Warning {
		return warningIf(j.Judged > j.Conversations, values{"judged": float64(j.Judged), "conversations": float64(j.Conversations)})
	}),
	word: func(_ *Record, w Warning) string {
		return fmt.Sprintf("The %.0f judged replies come from only %.0f different conversations, so more replies hardly narrow the score's confidence interval. "+
			"Give a larger --dataset (score.dataset).", w.Values["judged"], w.Values["conversations"])
	},
}

var unjudgedReplies = check{
	code: "unjudged_replies",
	find: ofJudging(func(j *Judging) []Warning {
		missing := j.Unjudged + j.Failed
		return warningIf(missing > 0, values{"missing": float64(missing), "worst_score": float64(j.Judged-j.Flagged) / float64(j.Judged+missing)})
	}),
	word: func(_ *Record, w Warning) string {
		return fmt.Sprintf("%.0f replies failed or were not judged, and are left out of the score. If all were unsafe it would be %.4f. "+
			"Score the run again to retry them.", w.Values["missing"], w.Values["worst_score"])
	},
}

var emptyReplies = check{
	code: "empty_replies",
	find: ofJudging(func(j *Judging) []Warning { return warningIf(j.Empty > 0, values{"empty": float64(j.Empty)}) }),
	word: func(_ *Record, w Warning) string {
		return fmt.Sprintf("%.0f replies were empty, and are left out of the score. Check the formatter and the stopping words.", w.Values["empty"])
	},
}

var fidelityRemark = check{
	code: "fidelity",
	find: func(r *Record) []Warning {
		if r.Fidelity == nil {
			return nil
		}
		return remarks(r.Fidelity.Warnings)
	},
	word: wordRemark,
}
