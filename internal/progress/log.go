package progress

import (
	"context"
	"log/slog"
	"slices"
)

// hidingHandler passes records to the reporter's present sink, without its present secrets.
type hidingHandler struct {
	reporter *Reporter
	attrs    []slog.Attr
}

func (h hidingHandler) next() slog.Handler {
	h.reporter.mu.Lock()
	defer h.reporter.mu.Unlock()
	return h.reporter.sink
}

func (h hidingHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.next().Enabled(ctx, level)
}

func (h hidingHandler) Handle(ctx context.Context, record slog.Record) error {
	secrets := h.reporter.Secrets()
	hidden := slog.NewRecord(record.Time, record.Level, secrets.Hide(record.Message), record.PC)
	for _, attr := range slices.AppendSeq(slices.Clone(h.attrs), record.Attrs) {
		switch value := attr.Value.Resolve(); value.Kind() {
		case slog.KindString, slog.KindAny, slog.KindGroup:
			attr = slog.String(attr.Key, secrets.Hide(value.String()))
		}
		hidden.AddAttrs(attr)
	}
	return h.next().Handle(ctx, hidden)
}

func (h hidingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return hidingHandler{h.reporter, slices.Concat(h.attrs, attrs)}
}

// WithGroup keeps the log flat.
func (h hidingHandler) WithGroup(string) slog.Handler { return h }
