package report

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/servebench/servebench/results"
)

// cards counts the GPUs that served the run; zero if that is unknown.
func (r *run) cards() (count int) {
	for _, n := range r.GPUCounts {
		count += n
	}
	return cmp.Or(count, r.Setup.Cards)
}

// hourlyCost also puts the given price in the place of the recorded one, so that the report shows only one.
func (o Options) hourlyCost(r *run) *float64 {
	for _, id := range []string{r.stored.Record.ID(), r.SubmissionID} {
		if price, given := o.HourlyPrices[id]; given {
			r.Setup.HourlyPrice = nil
			return &price
		}
	}
	for card, given := range o.HourlyPrices {
		if card != "" && strings.EqualFold(card, r.Setup.GPU) {
			r.Setup.HourlyPrice = &given
		}
	}
	price := r.Setup.HourlyPrice
	// One price cannot stand for cards of several kinds.
	if !known(price) || *price < 0 || r.cards() <= 0 || len(r.GPUCounts) > 1 {
		return nil
	}
	return new(*price * float64(r.cards()))
}

// throughput is the answer, or the least that it can be; nil without either.
func (r *run) throughput() *float64 {
	switch {
	case r.answered() && *r.SLO.Throughput > 0:
		return r.SLO.Throughput
	case r.bounded() && *r.SLO.AtLeast > 0:
		return r.SLO.AtLeast
	}
	return nil
}

// tokenRate is output tokens a second at the answer.
func (r *run) tokenRate() *float64 {
	each := r.among(isValid, func(p *results.Point) *float64 { return p.OutputTokensMean })
	if each == nil || *each <= 0 || r.throughput() == nil {
		return nil
	}
	return new(*each * *r.throughput())
}

// costPerMillion is that of whatever comes at the rate, with the deployment busy all the time.
func (r *run) costPerMillion(rate *float64) *float64 {
	if r.hourlyCost == nil || rate == nil {
		return nil
	}
	return new(*r.hourlyCost / 3600 / *rate * 1e6)
}

func powerOf(p *results.Point) *float64 { return cmp.Or(p.GPU, &results.GPUUsage{}).PowerWatts }

// WattsAtAnswer is the GPUs' power at the answer's load, between the nearest points that have readings; nil if none lie around it.
func WattsAtAnswer(record *results.Record) *float64 {
	return (&run{Record: *record}).among(func(p results.Point) bool { return p.Valid && powerOf(&p) != nil }, powerOf)
}

func (r *run) joulesPerToken() *float64 {
	watts := r.atAnswer(powerOf)
	if watts == nil || r.tokenRate() == nil {
		return nil
	}
	return new(*watts / *r.tokenRate())
}

// atMost marks a cost that rests on an "at least".
func (r *run) atMost(text string) string {
	return wordIf(r.bounded() && text != dash, "at most ") + text
}

// money has no currency, since the user's prices have none.
func money(amount *float64) string {
	if known(amount) && *amount >= 100 && *amount < 1e15 {
		return humanize.Comma(int64(math.Round(*amount)))
	}
	if !known(amount) {
		return dash
	}
	// Halves go up, as they do in the page's script.
	digits := decimals(*amount)
	return strconv.FormatFloat(math.Round(*amount*math.Pow10(digits))/math.Pow10(digits), 'f', digits, 64)
}

func (r *run) costSentence() string {
	perRequests := r.costPerMillion(r.throughput())
	if perRequests == nil {
		return ""
	}
	cost := "At " + money(r.hourlyCost) + " an hour, a million requests cost " + r.atMost(money(perRequests))
	if perTokens := r.costPerMillion(r.tokenRate()); perTokens != nil {
		cost += ", and a million output tokens " + r.atMost(money(perTokens))
	}
	if inputs := float64(r.Workload.Inputs); inputs > 0 {
		cost += ", and a million inputs " + r.atMost(money(new(*perRequests/inputs)))
	}
	return r.marked(cost + ".")
}
