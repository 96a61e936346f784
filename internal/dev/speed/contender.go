package main

import (
	"errors"
	"slices"

	"github.com/servebench/servebench/internal/dev/speed/paced"
)

// contender is a load generator that keeps a load's streams in flight.
type contender struct {
	name    string
	command client
	// reported waits for it, and gives its own figures and the requests that they cover. wrk has none.
	reported func(*process, load) (timing, paced.Selection, error)
}

// build is a binary of bench, with no flag but those that describe the load.
func (r *rig) build(name, binary string) contender {
	command := func(url string, l load) []string {
		return append(r.sweepCommand(binary, url, l), words("--batch-sizes %d --requests %d", l.streams, l.requests)...)
	}
	return contender{name: name, command: command, reported: reportedByBench}
}

func reportedByBench(p *process, l load) (timing, paced.Selection, error) {
	point, err := onlyPoint(p)
	if err != nil {
		return timing{}, paced.Selection{}, err
	}
	if point.TTFTMean == nil || point.ITLP99 == nil {
		return timing{}, paced.Selection{}, errors.New("the point has no TTFT or no ITL")
	}
	return timing{ttft: *point.TTFTMean * 1000, gap: *point.ITLP99 * 1000, hasGap: true}, measuredBy(point, l), nil
}

// fastest is the peer of that name, or nil if it is not run.
func (r *rig) fastest() *contender {
	if i := slices.IndexFunc(r.peers, func(c contender) bool { return c.name == fastestPeer }); i >= 0 {
		return &r.peers[i]
	}
	return nil
}
