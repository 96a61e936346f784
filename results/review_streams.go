package results

import (
	"cmp"
	"fmt"
	"slices"
)

func markWarning(p *Point, mark Mark) Warning {
	return warningAt(p, values{"marked": float64(p.Marks[mark]), "replies": float64(p.Requests - p.Failed)})
}

func (w Warning) replies() string {
	return fmt.Sprintf("%.0f of %.0f replies %s", w.Values["marked"], w.Values["replies"], w.point().Place())
}

// firstMarked warns of the first point at which more than that share of the replies have the mark.
func firstMarked(mark Mark, share float64) func(*Record) []Warning {
	return func(r *Record) []Warning {
		for _, p := range r.Points() {
			if float64(p.Marks[mark]) > share*float64(p.Requests-p.Failed) {
				return []Warning{markWarning(&p, mark)}
			}
		}
		return nil
	}
}

var longerThanAsked = check{
	code: "longer_than_asked",
	find: firstMarked(MarkTooLong, 0),
	word: func(_ *Record, w Warning) string {
		return w.replies() + " had more tokens than were asked for: the server ignores max_tokens, or leaves reasoning out of it. " +
			"Compare runs by output_tokens_mean."
	},
}

var noOutput = check{
	code: "no_output",
	find: firstMarked(MarkNoOutput, tolerance),
	word: func(_ *Record, w Warning) string {
		return w.replies() + " had no output: the model stopped at once, or spent its tokens on reasoning that the server hides. " +
			"Check the prompts, or raise --output-tokens (max_output_tokens)."
	},
}

var noAnswer = check{
	code: "no_answer",
	find: firstMarked(MarkNoAnswer, tolerance),
	word: func(_ *Record, w Warning) string {
		return w.replies() + " had no text for the next turn, so the conversations are shorter than real ones, with \"...\" for an empty message. " +
			"If reasoning used up the tokens, raise --output-tokens (max_output_tokens)."
	},
}

// buffered looks at the figures too, which are all that an imported run has: chunks
// that came faster than any model writes them, after a long wait.
func buffered(p Point) bool {
	return float64(p.Marks[MarkHeld]) > mostHidden*float64(p.Requests-p.Failed) ||
		p.ITLP90 != nil && p.TTFTMean != nil && p.LatencyMean != nil && *p.ITLP90 < 50e-6 && *p.TTFTMean > (1-tolerance)**p.LatencyMean
}

var bufferedReplies = check{
	code: "buffered",
	find: func(r *Record) []Warning { return warningIf(slices.ContainsFunc(r.Points(), buffered), nil) },
	word: func(r *Record, _ Warning) string {
		remedy := "Turn off buffering in the gateway or proxy."
		if !slices.ContainsFunc(r.Points(), func(p Point) bool { return buffered(p) && !p.ClientHid(tpot.Figure(0)) }) {
			remedy = "Reading them late may have joined them. " + r.moreCPU() + ". " + remedy
		}
		return "The replies' chunks arrived together, in bursts, so they do not show the model's TPOT or ITL, and TTFT includes the wait. " + remedy
	},
}

var hiddenTimings = check{
	code: "hidden_timing",
	find: func(r *Record) []Warning {
		for _, p := range r.Points() {
			mark, name := MarkNoTPOT, "TPOT"
			if p.TTFTMean == nil {
				mark, name = MarkNoTTFT, "TTFT or TPOT"
			} else if p.TPOTMean != nil {
				continue
			}
			if r.Workload.Stream && p.Marks[mark] > 0 && !buffered(p) {
				w := markWarning(&p, mark)
				w.Detail = name
				return []Warning{w}
			}
		}
		return nil
	},
	word: func(_ *Record, w Warning) string {
		return fmt.Sprintf("%s did not show their %s, so it is not measured there, and a limit on it counts as missed. "+
			"The server must stream its tokens as it makes them.", w.replies(), w.Detail)
	},
}

var estimatedTPOT = check{
	code: "estimated_tpot",
	find: func(r *Record) []Warning {
		// Counting by chunks has its own warning.
		return warningIf(slices.ContainsFunc(r.Points(), func(p Point) bool { return p.TPOTEstimated && p.TokenSource != TokensFromChunks }), nil)
	},
	word: saying("TPOT is an estimate: the server sent several tokens at a time, or did not count them. " +
		"It is exact where each token is sent as it is made, or each chunk has running usage (continuous_usage_stats)."),
}

var slowConnections = check{
	code: "slow_connections",
	find: func(r *Record) []Warning {
		const noticeable = 0.005
		for _, p := range r.Points() {
			if first := cmp.Or(p.TTFTMean, p.LatencyMean); first != nil && p.ConnectMean > max(noticeable, tolerance**first) {
				return []Warning{warningAt(&p, values{"connect_mean": p.ConnectMean})}
			}
		}
		return nil
	},
	word: func(_ *Record, w Warning) string {
		return fmt.Sprintf("%s, TTFT and latency include a mean of %.0f ms for opening connections (connect_mean). "+
			"Turn on keep-alive in the server or gateway, or run bench closer to it.", w.point().opening(), w.Values["connect_mean"]*1000)
	},
}

var proxied = check{
	code: "proxy",
	find: func(r *Record) []Warning {
		if r.Environment.Proxy == "" {
			return nil
		}
		return []Warning{{Detail: r.Environment.Proxy}}
	},
	word: func(_ *Record, w Warning) string {
		return "The load went through the proxy " + w.Detail + " (HTTP_PROXY or HTTPS_PROXY), so the figures include it. " +
			"To go directly, add the server's host to NO_PROXY."
	},
}
