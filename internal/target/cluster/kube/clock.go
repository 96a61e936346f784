package kube

import (
	"net/http"
	"sync/atomic"
	"time"
)

// clock tells the API server's time, from the Date of its replies. The cluster holds
// a run to its deadline by that time, however wrong this machine's is.
type clock struct {
	next  http.RoundTripper
	ahead atomic.Int64
}

func (c *clock) wrap(next http.RoundTripper) http.RoundTripper {
	c.next = next
	return c
}

func (c *clock) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := c.next.RoundTrip(request)
	if err == nil {
		if date, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
			c.ahead.Store(int64(time.Until(date)))
		}
	}
	return reply, err
}

func (c *clock) skew() time.Duration { return time.Duration(c.ahead.Load()) }

func (c *clock) now() time.Time { return time.Now().Add(c.skew()) }
