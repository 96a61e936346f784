package pipeline

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/scenarios"
)

// shortestSecret spares placeholders such as "x" or "none", whose removal would garble every message.
const shortestSecret = 6

// secrets removes known secret values from text on its way to a file or the screen.
// Servers echo keys in their errors and logs.
type secrets struct{ replacer *strings.Replacer }

func newSecrets(values []string) secrets {
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, value := range values {
		if len(value) >= shortestSecret {
			pairs = append(pairs, value, scenarios.Redacted)
		}
	}
	return secrets{strings.NewReplacer(pairs...)}
}

func (s secrets) hide(text string) string { return s.replacer.Replace(text) }

func (s secrets) hideIn(err error) error {
	if err == nil {
		return nil
	}
	return hiddenError{cause: err, text: s.hide(err.Error())}
}

type hiddenError struct {
	cause error
	text  string
}

func (e hiddenError) Error() string { return e.text }
func (e hiddenError) Unwrap() error { return e.cause }

func (s secrets) sender(next loadgen.Sender) loadgen.Sender { return hidingSender{s, next} }

type hidingSender struct {
	secrets
	next loadgen.Sender
}

func (h hidingSender) Send(ctx context.Context, request loadgen.Request) loadgen.Reply {
	reply := h.next.Send(ctx, request)
	if reply.Sample.Detail != "" {
		reply.Sample.Detail = h.hide(reply.Sample.Detail)
	}
	return reply
}

func (s secrets) handler(next slog.Handler) slog.Handler { return hidingHandler{next, s} }

type hidingHandler struct {
	slog.Handler
	secrets secrets
}

func (h hidingHandler) Handle(ctx context.Context, record slog.Record) error {
	hidden := slog.NewRecord(record.Time, record.Level, h.secrets.hide(record.Message), record.PC)
	record.Attrs(func(attr slog.Attr) bool {
		hidden.AddAttrs(h.hideAttr(attr))
		return true
	})
	return h.Handler.Handle(ctx, hidden)
}

func (h hidingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	hidden := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		hidden[i] = h.hideAttr(attr)
	}
	return hidingHandler{h.Handler.WithAttrs(hidden), h.secrets}
}

func (h hidingHandler) WithGroup(name string) slog.Handler {
	return hidingHandler{h.Handler.WithGroup(name), h.secrets}
}

func (h hidingHandler) hideAttr(attr slog.Attr) slog.Attr {
	switch value := attr.Value.Resolve(); value.Kind() {
	case slog.KindString, slog.KindAny, slog.KindGroup:
		return slog.String(attr.Key, h.secrets.hide(value.String()))
	default:
		return attr
	}
}

func (s secrets) writer(next io.Writer) *hidingWriter { return &hidingWriter{secrets: s, next: next} }

// hidingWriter passes on whole lines, so that a secret split over two writes is still found.
type hidingWriter struct {
	secrets
	next    io.Writer
	pending []byte
}

func (w *hidingWriter) Write(data []byte) (int, error) {
	const longestLine = 64 << 10
	w.pending = append(w.pending, data...)
	whole := bytes.LastIndexAny(w.pending, "\r\n") + 1
	if len(w.pending)-whole > longestLine {
		whole = len(w.pending)
	}
	return len(data), w.pass(whole)
}

func (w *hidingWriter) flush() error { return w.pass(len(w.pending)) }

func (w *hidingWriter) pass(length int) error {
	if length == 0 {
		return nil
	}
	_, err := io.WriteString(w.next, w.hide(string(w.pending[:length])))
	w.pending = slices.Delete(w.pending, 0, length)
	return err
}
