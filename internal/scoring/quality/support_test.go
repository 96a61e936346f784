package quality

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/loadgen"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type senderFunc func(context.Context, loadgen.Request) loadgen.Reply

func (f senderFunc) Send(ctx context.Context, request loadgen.Request) loadgen.Reply {
	return f(ctx, request)
}

func replying(after time.Duration, texts ...string) loadgen.Sender {
	return senderFunc(func(context.Context, loadgen.Request) loadgen.Reply {
		reply := loadgen.Reply{Sent: time.Now(), Texts: append([]string(nil), texts...)}
		time.Sleep(after)
		reply.Sample.Latency = after.Seconds()
		return reply
	})
}

// scripted serves one route. An empty answer is a 503, and "hang" never comes.
func scripted(t *testing.T, path string, answer func(body map[string]any) string) Endpoint {
	t.Helper()
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var body map[string]any
		data, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(data, &body)
		switch text := answer(body); text {
		case "":
			http.Error(w, "overloaded", http.StatusServiceUnavailable)
		case "hang":
			<-r.Context().Done()
		default:
			_, _ = io.WriteString(w, text)
		}
	})
	return Endpoint{URL: "http://grader" + path, Dial: testbed.Serve(t, routes)}
}

func always(text string) func(map[string]any) string {
	return func(map[string]any) string { return text }
}
