package sim

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/servebench/servebench/internal/retry"
)

// generate answers a generation request, with whatever fault picks it.
func (s *Server) generate(w http.ResponseWriter, r *http.Request, req request) *refusal {
	if refused := s.settle(&req); refused != nil {
		return refused
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()

	arrived, number := time.Now(), s.requests.Add(1)
	fault := pickFault(s.config.Faults, number, s.random("faults", number))
	if req.api.chats() && req.asksForm() {
		req.script = req.drawScript(s.random("script", number))
	}
	out := &reply{
		w: w, request: req, model: s.config.Model, number: number, brokenOff: fault.Kind.breaksOff(), short: fault.Kind == FaultShort,
		job: s.drawJob(req, fault.Kind, number),
	}
	switch fault.Kind {
	case FaultError:
		return injectedError()
	case FaultRateLimit:
		w.Header().Set("Retry-After", "1")
		return refuse(http.StatusTooManyRequests, "The simulator was told to turn this request away.")
	case FaultStall:
		out.sendHeaders()
		fallthrough
	case FaultHang:
		<-ctx.Done()
		panic(http.ErrAbortHandler)
	case FaultSlow:
		hold(ctx, s.config.wall(cmp.Or(fault.Delay, defaultSlowDelay)))
	}
	if cold := time.Until(s.warmAt()); cold > 0 {
		hold(ctx, cold)
	}

	var reached func(int) error
	if req.Stream {
		out.sendHeaders()
		reached = s.timings.timed(out.job, arrived, out.sendTokens)
	}
	if err := s.engine.generate(ctx, out.job, reached); err != nil {
		// The client left or the server closed. A clean end could pass for a reply.
		panic(http.ErrAbortHandler)
	}
	switch fault.Kind {
	case FaultReset:
		reset(w)
	case FaultStreamError:
		out.endWithError(injectedError())
	case FaultEarlyEnd:
		out.endEarly()
	default:
		s.timings.add(&s.timings.latency, out.job, time.Since(arrived))
		out.end()
	}
	return nil
}

// hold waits, and gives the request up if its client leaves.
func hold(ctx context.Context, delay time.Duration) {
	if retry.Sleep(ctx, delay) != nil {
		panic(http.ErrAbortHandler)
	}
}

func injectedError() *refusal {
	return refuse(http.StatusInternalServerError, "The simulator was told to fail this request.")
}

func (s *Server) drawJob(req request, fault FaultKind, number int64) job {
	random := s.random("job", number)
	lengths := make([]int, req.choices)
	for choice := range lengths {
		length := req.limit
		if req.script != nil && !req.IgnoreEOS {
			length = min(length, len(req.script.tokens))
		} else if !req.IgnoreEOS {
			length = max(req.MinTokens, naturalLength(req.limit, random))
		}
		if fault == FaultShort || fault.breaksOff() {
			length = max(1, length/2)
		}
		lengths[choice] = length
	}
	drawn := newJob(req.promptTokens, lengths, s.config.Jitter, random)
	if s.config.PrefixCache && req.pooling == nil {
		drawn.prefix = newPrefix(req.tokens())
	}
	return drawn
}

// random depends on the seed, the purpose and the request's number alone. Hashing
// keeps neighbouring seeds and numbers unrelated.
func (s *Server) random(purpose string, number int64) *rand.Rand {
	key := binary.LittleEndian.AppendUint64([]byte(purpose), uint64(s.config.Seed))
	return rand.New(rand.NewChaCha8(sha256.Sum256(binary.LittleEndian.AppendUint64(key, uint64(number)))))
}

// reset drops the connection: with a TCP reset where there is a socket.
func reset(w http.ResponseWriter) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if socket, ok := conn.(*net.TCPConn); ok {
		_ = socket.SetLinger(0)
	}
	_ = conn.Close()
}
