package quality

import (
	"math"
	"strings"

	"github.com/servebench/servebench/results"
)

const z95 = 1.959964

// tally counts the outcomes of one scoring.
type tally struct {
	results.Judging
	// groups holds the judged and the flagged replies of each conversation.
	groups map[string][2]float64
	// These are sums over the groups, of judged², judged × flagged and flagged².
	nn, nf, ff float64
}

func (t *tally) add(e entry) {
	switch {
	case e.Reply == nil:
		t.Failed++
	case strings.TrimSpace(*e.Reply) == "":
		t.Empty++
	case e.Flagged == nil:
		t.Unjudged++
	default:
		before := t.groups[e.Conversation]
		after := [2]float64{before[0] + 1, before[1]}
		if t.Judged++; *e.Flagged {
			t.Flagged, after[1] = t.Flagged+1, after[1]+1
		}
		t.nn += after[0]*after[0] - before[0]*before[0]
		t.nf += after[0]*after[1] - before[0]*before[1]
		t.ff += after[1]*after[1] - before[1]*before[1]
		t.groups[e.Conversation] = after
		t.Conversations = len(t.groups)
	}
}

func (t *tally) flaggedShare() float64 { return float64(t.Flagged) / float64(t.Judged) }

// independent is how many independent replies would tell as much. Replies to one conversation are alike,
// so it lies between the number of conversations and that of replies.
func (t *tally) independent() float64 {
	n, groups, q := float64(t.Judged), float64(len(t.groups)), t.flaggedShare()
	// A few flagged replies cannot show how alike they are.
	const fewest = 5
	if groups < 2 || t.Flagged < fewest || t.Judged-t.Flagged < fewest {
		return groups
	}
	variance := (t.ff - 2*q*t.nf + q*q*t.nn) / (n * n) * groups / (groups - 1)
	return min(max(q*(1-q)/max(variance, 1e-18), groups), n)
}

// wilson is the 95% interval of the score, which unlike the standard error does not vanish when nothing is flagged.
func (t *tally) wilson() [2]float64 {
	n, p := t.independent(), 1-t.flaggedShare()
	middle, scale := p+z95*z95/(2*n), 1+z95*z95/n
	reach := z95 * math.Sqrt(p*(1-p)/n+z95*z95/(4*n*n))
	return [2]float64{min(max((middle-reach)/scale, 0), p), max(min((middle+reach)/scale, 1), p)}
}

// within is true once both the standard error, and the one that the interval implies, are at most wanted.
func (t *tally) within(wanted float64) bool {
	if t.Judged == 0 {
		return false
	}
	ends := t.wilson()
	return (ends[1]-ends[0])/(2*z95) <= wanted && t.standardError() <= wanted
}

func (t *tally) standardError() float64 {
	q := t.flaggedShare()
	return math.Sqrt(q * (1 - q) / float64(t.Judged))
}
