package results

const (
	// usualDelay is what an idle machine may add to a request, in seconds. It is within bench's stated accuracy, and is not counted.
	usualDelay = 0.002
	// pollingTick is how long a packet may wait to be read on an idle machine.
	pollingTick = 0.001
	// unluckyTiming is the mean delay of replies that always come as a pause of this machine begins, over that of a timer,
	// on a machine that runs half of the time.
	unluckyTiming = 4
)

// ClientError is how far the machine that sent the load may have moved a point's figures. Point.ServerRange applies it.
type ClientError struct {
	// Delays holds what it may have added to each timing, by the timing's key.
	Delays map[string]Delay `json:"delays,omitempty"`
	// Idle is the time that a closed loop's workers waited for this machine, over the time that they were at work.
	Idle float64 `json:"idle,omitempty"`
	// Missed is the share of requests that broke a limit only by being sent late.
	Missed float64 `json:"missed,omitempty"`
}

// Delay is in seconds, over all the values of one timing.
type Delay struct {
	Mean    float64 `json:"mean"`
	Longest float64 `json:"longest"`
}

// at gives the shift of a percentile, or for zero of the mean. It is largest if all the delay fell on the values beyond it.
func (d Delay) at(percentile float64) float64 { return min(d.Mean/(1-percentile/100), d.Longest) }

// delaySum gathers a Delay.
type delaySum struct {
	runningMean
	longest float64
}

func (d *delaySum) add(seconds float64) {
	d.runningMean.add(seconds)
	d.longest = max(d.longest, seconds)
}

// within is the delay if this machine was never later than so.
func (d *delaySum) within(late Delay) Delay {
	return Delay{min(d.orZero(), late.Mean), min(d.longest, late.Longest)}
}

// clientTally gathers what each request shows of this machine's part in its times.
type clientTally struct {
	// sendLag is known for each request, and is part of its latency and TTFT.
	sendLag delaySum
	// The others are the stretches of each timing that rest on this machine's being prompt.
	latency, ttft, tpot, itl delaySum
	longestRead              float64
	gapsInChoice             runningMean
	// idle and busy are the workers' seconds.
	idle, busy float64
	missed     int
	// lateFailures went out in the burst that follows a stall.
	lateFailures int
	timeouts     runningMean
}

func (c *clientTally) add(sample *Sample, goodIf perRequest, good bool) {
	// A pause at the window's end shows only in the requests after it.
	if sample.Turnaround > usualDelay && (sample.Phase == Measured || sample.Phase == CoolDown) {
		c.idle += sample.Turnaround
	}
	if sample.Phase != Measured {
		return
	}
	c.busy += sample.Latency + sample.Think
	switch {
	case sample.Impatient && !sample.Failed():
	case sample.OK():
		c.addSuccess(sample)
		if !good && sample.SendLag > usualDelay && goodIf.keptBy(sample.onTime()) {
			c.missed++
		}
	case sample.Error == ClassTimeout:
		c.timeouts.add(sample.Latency - sample.SendLag)
	case sample.SendLag >= LeastStall.Seconds():
		c.lateFailures++
	}
}

// addSuccess goes by what the kernel's stamps leave open. A read's stamp is that of its last packet, so a late read
// moves only the chunks that it took together with later ones. Without stamps it moves them all.
func (c *clientTally) addSuccess(sample *Sample) {
	c.sendLag.add(onlyIf(sample.SendLag > usualDelay, sample.SendLag))
	c.longestRead = max(c.longestRead, sample.ReadLag)
	unstamped, gaps := sample.ReadLag == 0, sample.GapsMicros
	c.latency.add(max(sample.Connect, onlyIf(unstamped || sample.Ranking != nil, sample.Latency)))
	if sample.TTFT != nil {
		joined := sample.Marked(MarkHeld) || len(gaps) > 0 && gaps[0] == 0
		c.ttft.add(max(sample.Connect, onlyIf(unstamped || joined, *sample.TTFT)))
	}
	// TPOT leaves out the chunks that came with the first.
	for range sample.TPOT {
		c.tpot.add(onlyIf(unstamped, sample.Latency))
		c.gapsInChoice.add(float64(len(gaps)) / float64(len(sample.TPOT)))
	}
	// The time of the gaps that were lost is in the gap before them, or else in the TTFT.
	var before, moved, longest int64
	if sample.TTFT != nil {
		before = int64(*sample.TTFT * 1e6)
	}
	for _, gap := range gaps {
		if gap == 0 || unstamped {
			moved, longest = moved+max(before, gap), max(longest, before, gap)
		}
		before = gap
	}
	c.itl.sum += float64(moved) / 1e6
	c.itl.count += float64(len(gaps))
	c.itl.longest = max(c.itl.longest, float64(longest)/1e6)
}

func onlyIf(condition bool, value float64) float64 {
	if condition {
		return value
	}
	return 0
}

// onTime is the sample without its send lag.
func (s Sample) onTime() *Sample {
	if s.Latency -= s.SendLag; s.TTFT != nil {
		s.TTFT = new(*s.TTFT - s.SendLag)
	}
	return &s
}

// clientError is nil if this machine kept up, or ran no later than the user accepts.
func (t *Tally) clientError(p *Point) *ClientError {
	if p.ClientLag == nil || t.criteria.MaxClientLag > 0 && *p.ClientLag <= t.criteria.MaxClientLag {
		return nil
	}
	c := &t.client
	late := t.lateness(p)
	found := ClientError{Delays: map[string]Delay{}, Missed: float64(c.missed) / float64(p.Requests)}
	if c.idle > usualDelay*float64(p.Requests) && c.busy > 0 {
		found.Idle = c.idle / c.busy
	}
	for timing, open := range map[*Timing]*delaySum{latency: &c.latency, ttft: &c.ttft, tpot: &c.tpot, itl: &c.itl} {
		d := open.within(late)
		if !timing.PerToken {
			d = Delay{d.Mean + c.sendLag.orZero(), d.Longest + c.sendLag.longest}
		}
		if d.at(99) <= usualDelay || p.Figure(timing.Figure(0)) == nil {
			continue
		}
		if gaps := max(c.gapsInChoice.orZero(), 1); timing == tpot {
			d = Delay{d.Mean / gaps, d.Longest / gaps}
		}
		found.Delays[timing.Key] = d
	}
	if len(found.Delays) == 0 && found.Idle == 0 && found.Missed == 0 {
		return nil
	}
	return &found
}

// lateness is how long after a packet's arrival this machine may have come to read it.
func (t *Tally) lateness(p *Point) Delay {
	wake, read := t.flow.wakeLag.orZero(), t.readLag.orZero()
	late := Delay{Mean: unluckyTiming * max(wake, read-pollingTick), Longest: max(wake, read, t.client.longestRead)}
	for _, window := range p.Windows {
		late.Longest = max(late.Longest, window.LongestLag, window.LongestStall)
		late.Mean = max(late.Mean, window.LongestStall*window.Stalled/max(t.flow.seconds, window.Stalled, pollingTick))
	}
	late.Mean = min(late.Mean, late.Longest)
	return late
}
