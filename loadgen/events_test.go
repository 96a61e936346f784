package loadgen

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func splitEvents(pieces ...string) (events []string) {
	splitter := eventSplitter{emit: func(data []byte, isError bool) error {
		if events = append(events, string(data)); isError {
			events = append(events, "(error)")
		}
		return nil
	}}
	for _, piece := range pieces {
		_ = splitter.feed([]byte(piece))
	}
	_ = splitter.finish()
	return events
}

const mixedStream = "\ufeffdata: é1\r\n\r\n: note\rdata:2\r\rid: 3\ndata: a\r\ndata:  b\n\nevent: error\ndata: 4\r\n\n\n\ndata\n\n" +
	"data: plain\n\nevent: error\ndata: e\n\ndata: c\ndata: d\n\ndata: 5"

func TestEventsAtEverySplitPoint(t *testing.T) {
	want := []string{"é1", "2", "a\n b", "4", "(error)", "", "plain", "e", "(error)", "c\nd", "5"}
	for i := range len(mixedStream) + 1 {
		for j := i; j <= len(mixedStream); j++ {
			if got := splitEvents(mixedStream[:i], mixedStream[i:j], mixedStream[j:]); !slices.Equal(got, want) {
				t.Fatalf("split at %d and %d gave %q", i, j, got)
			}
		}
	}
}

func FuzzEventsDoNotDependOnSplits(f *testing.F) {
	f.Add(mixedStream, uint8(3))
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		var pieces []string
		for piece := range slices.Chunk([]byte(stream), int(size)+1) {
			pieces = append(pieces, string(piece))
		}
		if whole, split := splitEvents(stream), splitEvents(pieces...); !slices.Equal(whole, split) {
			t.Errorf("whole %q, in pieces %q", whole, split)
		}
	})
}

func FuzzReplyIsAlwaysJudged(f *testing.F) {
	f.Add(`data: {"choices":[{"index":1,"delta":{"content":"a"},"finish_reason":"stop"}],"usage":{"completion_tokens":2}}` + "\n\ndata: [DONE]\n\n")
	f.Add(`{"choices":[{"text":"a"},{"message":{"content":"b"}}],"usage":{"completion_tokens":2},"timings":{}}`)
	f.Fuzz(func(t *testing.T, body string) {
		x := newExchange(&Options{Choices: 2}, &Request{MaxTokens: 1, KeepText: true})
		reader := bodyReader{exchange: x, events: eventSplitter{emit: x.addEvent}}
		err := reader.feed([]byte(body))
		if err == nil {
			err = reader.finish()
		}
		sample := x.reply(classify(t.Context(), err), x.sent).Sample
		if _, err := json.Marshal(sample); err != nil || sample.OK() != (sample.Detail == "" && sample.Error == "") {
			t.Errorf("%+v: %v", sample, err)
		}
		if sample.OK() && !strings.Contains(body, "{") {
			t.Errorf("a body without JSON succeeded: %+v", sample)
		}
	})
}

func FuzzAnErrorPageBecomesOneShortLine(f *testing.F) {
	f.Add(uint16(400), `{"error":{"message":"maximum context length is 512\n\u001b[31m","type":"BadRequest"}}`)
	f.Add(uint16(422), `{"detail":[{"loc":["body","n"],"msg":"extra"}]}`)
	f.Add(uint16(502), "<html>\r\n<title>Bad gateway</title>")
	f.Fuzz(func(t *testing.T, status uint16, body string) {
		response := &http.Response{StatusCode: 300 + int(status)%300, Body: io.NopCloser(strings.NewReader(body))}
		for _, err := range []error{statusFailure(response), bodyFailure([]byte(body))} {
			if text := err.Error(); len(text) > 2000 || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
				t.Errorf("%q", text)
			}
		}
	})
}
