package loadgen_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

func TestAnEndlessReplyIsRefusedAfterABoundedRead(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n\r\n"
	filler := strings.Repeat("x", 1000)
	for name, c := range map[string]struct {
		start, repeated string
		class           results.ErrorClass
		detail          string
		mostMB          int
	}{
		"headers":       {"HTTP/1.1 200 OK\r\n", "X-More: " + filler + "\r\n", results.ClassTooLarge, "headers are longer than 1 MB", 2},
		"early hints":   {"", "HTTP/1.1 103 Early Hints\r\nLink: " + filler + "\r\n\r\n", results.ClassTooLarge, "headers are longer than 1 MB", 2},
		"an error page": {"HTTP/1.1 500 Oops\r\n\r\n", filler, results.ClassServer, "HTTP 500", 1},
		"one event":     {ok, "data: " + filler + "\n", results.ClassTooLarge, "an event is longer", 17},
		"tokens":        {ok, text(0, "a"), results.ClassTooLarge, "where 3 tokens were asked for", 9},
		"long chunks":   {ok, text(0, strings.Repeat(filler, 30)), results.ClassTooLarge, "text is longer than 16 MB", 17},
	} {
		t.Run(name, func(t *testing.T) {
			sample := exchange(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				conn, _, _ := http.NewResponseController(w).Hijack()
				defer conn.Close()
				block := strings.Repeat(c.repeated, 32<<10/len(c.repeated))
				for sent, err := io.WriteString(conn, c.start+block); err == nil; _, err = io.WriteString(conn, block) {
					if sent += len(block); sent > c.mostMB<<20 {
						t.Errorf("the client read over %d MB", c.mostMB)
						return
					}
				}
			}), forced, 3)
			if sample.Error != c.class || !strings.Contains(sample.Detail, c.detail) {
				t.Errorf("got %q (%s), want %s (%s)", sample.Error, sample.Detail, c.class, c.detail)
			}
		})
	}
}
