package results

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/io/timespan"
)

// HangUp makes a Share of the requests close their connection if they have not ended After their start. The zero value makes none.
type HangUp struct {
	Share float64
	After time.Duration
}

var hangUpSyntax = regexp.MustCompile(`^(\d*\.?\d+)(%?)@(.+)$`)

// ParseHangUp reads a share and a time, such as 10%@2s or 0.1@2s.
func ParseHangUp(text string) (h HangUp, err error) {
	parts := hangUpSyntax.FindStringSubmatch(strings.Join(strings.Fields(text), ""))
	if parts == nil {
		return HangUp{}, fmt.Errorf("must be a share of the requests and the time after which they hang up, such as 10%%@2s, not %.60q", text)
	}
	if h.After, err = timespan.Parse(parts[3]); err != nil {
		return HangUp{}, fmt.Errorf("the time after the @ %w", err)
	}
	if h.Share, _ = strconv.ParseFloat(parts[1], 64); parts[2] != "" {
		h.Share /= 100
	}
	switch {
	case h.Share == 1:
		return HangUp{}, fmt.Errorf("%.60q leaves no request to time, since those chosen to hang up feed no timing; use at most 99%%", text)
	case h.Share < 0.0001 || h.Share > 0.99:
		return HangUp{}, fmt.Errorf("needs a share from 0.01%% to 99%%, as in 10%%@2s, not %.60q", text)
	case h.After <= 0:
		return HangUp{}, fmt.Errorf("needs a time above 0, as in 10%%@2s, not %.60q", text)
	}
	return h, nil
}

// String is the one spelling that ParseHangUp reads back, and is empty for the zero value.
func (h HangUp) String() string {
	if h.Share == 0 {
		return ""
	}
	return fmt.Sprintf("%.10g%%@%v", 100*h.Share, h.After)
}

// Timed counts the requests that the point's timings cover.
func (p *Point) Timed() int { return p.Requests - p.Failed - p.Untimed }

// impatient reports that some requests were chosen to hang up. Throughput and the timings then cover different ones.
func (p *Point) impatient() bool { return p.Cancelled+p.Untimed > 0 }

// unservedShare is the share of arrivals that failed or hung up.
func (p *Point) unservedShare() float64 {
	return float64(p.Failed+p.Cancelled) / float64(max(p.Requests+p.Cancelled, 1))
}

func (p *Point) cancelledShare() float64 {
	return float64(p.Cancelled) / float64(max(p.Requests+p.Cancelled, 1))
}
