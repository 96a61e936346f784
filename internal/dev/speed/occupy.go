package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// occupyCommand makes this program use all of its core but clientShare.
const occupyCommand = "occupy"

// clientShare lets a server with one core outrun a client. On loopback a write also pays
// for the packet's delivery, so it costs about as much as a fast client spends on the token.
const clientShare = 1.0 / 3

// occupy runs at a real-time priority, so the share does not depend on how many threads a client has.
// It goes by its own CPU clock, so its own overhead is not taken from that share.
func occupy(ctx context.Context) error {
	// With this pause a client waits at most half a millisecond for the core.
	const pause = 250 * time.Microsecond
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	fmt.Println("occupied")
	self := os.Getpid()
	for ctx.Err() == nil {
		began := time.Now()
		spent := cpuClock(self)
		// Go's own sleep is no finer than a millisecond. One that a signal cuts short is only a shorter turn.
		_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(pause.Nanoseconds())))
		for ctx.Err() == nil {
			if (cpuClock(self) - spent).Seconds() >= (1-clientShare)*time.Since(began).Seconds() {
				break
			}
		}
	}
	return nil
}

// occupyClientCore leaves clientShare of that core until the process is stopped.
func (r *rig) occupyClientCore(ctx context.Context) (*process, error) {
	if r.clientCore == "" {
		return nil, errors.New("the clients are not pinned")
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p, err := r.start(ctx, r.clientCore, "chrt", "--fifo", "1", self, occupyCommand)
	if err != nil {
		return nil, err
	}
	_, err = p.firstLine()
	return p, err
}
