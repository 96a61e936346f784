package loadgen

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestArrivalFromAStamp(t *testing.T) {
	const ms, read = time.Millisecond, 100 * time.Millisecond
	sent := time.Unix(1_700_000_000, 0)
	at := func(offset time.Duration) int64 { return sent.Add(offset).UnixNano() }
	for name, c := range map[string]struct {
		wall, stamp   int64
		arrived, wait time.Duration
	}{
		"the bytes waited":             {at(read), at(70 * ms), 70 * ms, 30 * ms},
		"no stamp":                     {at(read), 0, read, 0},
		"a stamp after the read":       {at(read), at(101 * ms), read, 0},
		"a stamp before the send":      {at(read), at(-ms), read, 0},
		"the wall clock was set ahead": {at(read + 20*ms), at(70 * ms), read, 0},
		"the wall clock was set back":  {at(read - 20*ms), at(70 * ms), read, 0},
	} {
		a := &arrivals{sent: sent}
		if a.noteAt(read, c.wall, c.stamp); a.last() != c.arrived || a.meanWait() != c.wait {
			t.Errorf("%s: arrived at %v and waited %v, want %v and %v", name, a.last(), a.meanWait(), c.arrived, c.wait)
		}
	}
}

func TestStampsCountAgainAfterTheWallClockWasSet(t *testing.T) {
	const ms = time.Millisecond
	a := &arrivals{sent: time.Unix(1_700_000_000, 0)}
	at := func(offset time.Duration) int64 { return a.sent.Add(time.Hour + offset).UnixNano() }
	a.noteAt(100*ms, at(100*ms), at(90*ms))
	a.noteAt(200*ms, at(200*ms), at(196*ms))
	a.noteAt(300*ms, at(300*ms), at(298*ms))
	if a.last() != 298*ms || a.meanWait() != 3*ms {
		t.Errorf("arrived at %v and waited %v", a.last(), a.meanWait())
	}
}

func TestWithoutStampsTheReadIsTheArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := &arrivals{sent: time.Now()}
		time.Sleep(time.Second)
		if a.last() != time.Second || a.meanWait() != 0 {
			t.Errorf("arrived at %v and waited %v", a.last(), a.meanWait())
		}
	})
}
