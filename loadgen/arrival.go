package loadgen

import (
	"crypto/tls"
	"net"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// clockTolerance is how far the wall and monotonic clocks may part between two reads
// before the wall clock counts as having been set.
const clockTolerance = 500 * time.Microsecond

// arrivals tells when the bytes of one reply reached this machine. A busy client reads
// late, so it asks the kernel where it can, and takes the time of the read elsewhere.
type arrivals struct {
	sent time.Time
	// latest counts from sent, and is zero until a connection reports. The fields are
	// atomic because net/http reads a connection from more than one goroutine.
	latest atomic.Int64
	// drift is the wall clock's lead over the monotonic one, since sent, at the last read.
	drift         atomic.Int64
	waited, reads atomic.Int64
}

// stamper is a connection that knows when its bytes came.
type stamper interface {
	// reportTo takes the place of the last request's arrivals.
	reportTo(*arrivals)
}

// follow makes the request's connection report here, from beneath any TLS.
func (a *arrivals) follow(info httptrace.GotConnInfo) {
	if conn, ok := beneathTLS(info.Conn).(stamper); ok {
		conn.reportTo(a)
	}
}

func beneathTLS(conn net.Conn) net.Conn {
	for {
		secured, ok := conn.(*tls.Conn)
		if !ok {
			return conn
		}
		conn = secured.NetConn()
	}
}

// note takes a read that has just ended, and the kernel's stamp on it in Unix nanoseconds, or zero.
func (a *arrivals) note(stamp int64) {
	now := time.Now()
	a.noteAt(now.Sub(a.sent), now.UnixNano(), stamp)
}

// noteAt uses the stamp, which is wall-clock time, only to tell how long the bytes
// waited, and takes that off the monotonic time of the read.
func (a *arrivals) noteAt(elapsed time.Duration, wall, stamp int64) {
	drift := wall - a.sent.UnixNano() - int64(elapsed)
	clockWasSet := time.Duration(drift-a.drift.Swap(drift)).Abs() > clockTolerance
	if wait := time.Duration(wall - stamp); !clockWasSet && wait >= 0 && wait < elapsed {
		elapsed -= wait
		a.waited.Add(int64(wait))
		a.reads.Add(1)
	}
	a.latest.Store(int64(elapsed))
}

// last is when the bytes last read came, counted from sent.
func (a *arrivals) last() time.Duration {
	if latest := a.latest.Load(); latest > 0 {
		return time.Duration(latest)
	}
	return time.Since(a.sent)
}

// meanWait is zero where the kernel did not tell.
func (a *arrivals) meanWait() time.Duration {
	return time.Duration(a.waited.Load() / max(a.reads.Load(), 1))
}
