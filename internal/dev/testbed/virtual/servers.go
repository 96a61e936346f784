// Package virtual holds model servers that misbehave as real ones do, and that run on
// the clock of testing/synctest, so that a search of ten minutes takes milliseconds.
package virtual

import (
	"math"
	"math/rand/v2"
)

// Server describes a server. Its running requests share it, and each slows as others join.
type Server struct {
	Name string
	// IdleLatency is the mean latency of a request that runs alone, in seconds.
	IdleLatency float64
	// Slowdown multiplies the time of each of so many running requests.
	Slowdown func(running int) float64
	// Work draws a request's size, with a mean of 1; nil makes all equal.
	Work func(*rand.Rand) float64
	// Speed is that in a given second of the server's life; nil is always 1.
	Speed func(second float64) float64
	// Slots caps the running requests, and further ones queue. Past RefusePast they get HTTP 429.
	Slots, RefusePast int
	// FixedAtStart settles a request's time by the load that it finds, whatever joins it later.
	FixedAtStart bool
}

// Servers each reach a mean latency of 3.7 s at batch size 16 with 4.32 requests/s, but for the last three.
func Servers() []Server {
	like := func(name string, change func(*Server)) Server {
		server := Server{Name: name, IdleLatency: 1.48, Work: spread, Slowdown: func(running int) float64 { return 0.9 + 0.1*float64(running) }}
		change(&server)
		return server
	}
	return []Server{
		like("quiet", func(s *Server) { s.Work = nil }),
		like("spread", func(*Server) {}),
		like("tail-5x10", func(s *Server) { s.Work = Tail(0.05, 10) }),
		like("tail-2x20", func(s *Server) { s.Work = Tail(0.02, 20) }),
		like("log-normal", func(s *Server) { s.Work = func(r *rand.Rand) float64 { return math.Exp(r.NormFloat64() - 0.5) } }),
		like("slow-start", func(s *Server) { s.Speed = func(t float64) float64 { return 1 / (1 + math.Exp(-t/60)) } }),
		like("drift", func(s *Server) { s.Speed = func(t float64) float64 { return 1 / (1 + 0.002*t) } }),
		like("pauses", func(s *Server) {
			s.Speed = func(t float64) float64 { return min(math.Floor((59-math.Mod(t, 60))/6), 1) }
		}),
		like("peak", func(s *Server) {
			s.IdleLatency, s.Slowdown = 1, func(running int) float64 {
				// Past its peak it thrashes, down to 5 requests/s.
				n, over := float64(running), float64(max(running-8, 0))
				return min(1+0.02*(n-1)+0.02*over*over, max(n/5, 1.2))
			}
		}),
		like("queue-cap", func(s *Server) { s.IdleLatency, s.Slots, s.Slowdown = 1.6, 8, func(int) float64 { return 1 } }),
		like("http-429", func(s *Server) { s.RefusePast = 12 }),
	}
}

// Named returns one of Servers.
func Named(name string) Server {
	for _, server := range Servers() {
		if server.Name == name {
			return server
		}
	}
	panic("no virtual server is called " + name)
}

// Slower returns the server with every time multiplied by factor.
func (s Server) Slower(factor float64) Server {
	s.IdleLatency *= factor
	return s
}

func spread(r *rand.Rand) float64 { return max(1+0.1*r.NormFloat64(), 0.1) }

// Tail makes a share of the requests so many times as large as the others.
func Tail(share, times float64) func(*rand.Rand) float64 {
	return func(r *rand.Rand) float64 {
		size := spread(r) / (1 + share*(times-1))
		if r.Float64() < share {
			return size * times
		}
		return size
	}
}
