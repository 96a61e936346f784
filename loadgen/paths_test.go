package loadgen_test

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// dialPortably hides the kind of connection, so that it is read as on other systems.
func dialPortably(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	return struct{ net.Conn }{conn}, err
}

// withoutPauses keeps only the pauses that stand for a hang.
func (s script) withoutPauses() (quick script) {
	for _, step := range s {
		if pause, ok := step.(time.Duration); !ok || pause >= time.Hour {
			quick = append(quick, step)
		}
	}
	return quick
}

// checkOnSockets plays a script again over each path of real sockets, and wants the outcome that it had on virtual time.
func checkOnSockets(t *testing.T, reply script, options loadgen.Options, maxTokens int, want results.Sample) {
	t.Helper()
	timeout := time.Minute
	if want.Error == results.ClassTimeout {
		timeout = 20 * ms
	}
	for _, path := range []string{"portable", "prompt", "ticking", "TLS"} {
		t.Run(path, func(t *testing.T) {
			server, options := httptest.NewUnstartedServer(reply.withoutPauses()), options
			switch {
			case path == "portable":
				options.Dial = dialPortably
			case path == "ticking" && loadgen.ForceTick != nil:
				loadgen.ForceTick(t)
			}
			if path == "TLS" {
				server.StartTLS()
				options.TLS = &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
			} else {
				server.Start()
			}
			defer server.Close()
			options.URL = server.URL
			client, err := loadgen.NewClient(options)
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			got := client.Send(ctx, loadgen.Request{Prompt: "hi", MaxTokens: maxTokens}).Sample
			counted := want.OK() && want.TokenSource == results.TokensFromUsage
			if got.Error != want.Error || got.Detail != want.Detail || counted && *got.OutputTokens != *want.OutputTokens {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}
