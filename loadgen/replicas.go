package loadgen

import (
	"context"
	"sync/atomic"
)

// Replicas spreads requests over one or more servers in turn. A conversation stays on one, whose cache holds its history.
func Replicas(senders ...Sender) Sender {
	if len(senders) == 1 {
		return senders[0]
	}
	return &replicas{senders: senders}
}

type replicas struct {
	senders []Sender
	sent    atomic.Uint64
}

func (r *replicas) Send(ctx context.Context, request Request) Reply {
	turn := uint64(uint32(request.conversation))
	if turn == 0 {
		turn = r.sent.Add(1)
	}
	return r.senders[(turn-1)%uint64(len(r.senders))].Send(ctx, request)
}
