package loadgen

import (
	"testing"
	"time"
)

func TestOnlyWideLoadsOfLongCalmStreamsAreTicked(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		streams, tokens int
		gap             time.Duration
		blocked, want   bool
	}{
		"512 streams":                 {streams: 512, tokens: 128, gap: 20 * ms, want: true},
		"1,000 slower streams":        {streams: 1000, tokens: 64, gap: 50 * ms, want: true},
		"batch size 1":                {streams: 1, tokens: 128, gap: 20 * ms},
		"batch size 1, very fast":     {streams: 1, tokens: 4096, gap: 50 * time.Microsecond},
		"batch size 32":               {streams: 32, tokens: 128, gap: 8 * ms},
		"gaps that a tick could join": {streams: 512, tokens: 128, gap: 2 * ms},
		"short replies":               {streams: 512, tokens: 4, gap: 20 * ms},
		"unstreamed replies":          {streams: 512, tokens: 1, gap: 20 * ms},
		"prompts that fill a socket":  {streams: 512, tokens: 128, gap: 20 * ms, blocked: true},
	} {
		state := tempo{ticking: !c.want}
		for period := range 3 {
			events := c.streams * int(tempoPeriod/c.gap)
			for range events {
				state.count(c.gap)
			}
			state.decide(time.Duration(period+1)*tempoPeriod, events/c.tokens, c.blocked && period == 0)
			if state.ticking != c.want {
				t.Errorf("%s: ticking is %v after period %d", name, state.ticking, period)
			}
		}
	}
}
