package pipeline

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/servebench/servebench/internal/hub"
	"github.com/servebench/servebench/internal/publish/s3"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/loadgen"
)

// secrets applies a set to what a run sends and logs.
type secrets struct{ secret.Set }

// knownSecrets includes keys that the run does not use, since a server of ours can read their files.
func (j *job) knownSecrets() secrets {
	return secrets{secret.NewSet(slices.Concat(
		j.scenario.Secrets(), slices.Collect(maps.Values(j.graders.keys)), secret.In(nil, secret.OwnVariables()),
		s3.StoredKeys(), []string{j.options.APIKey, hub.StoredToken()},
	)...)}
}

func (s secrets) sender(next loadgen.Sender) loadgen.Sender { return hidingSender{s, next} }

type hidingSender struct {
	secrets
	next loadgen.Sender
}

func (h hidingSender) Send(ctx context.Context, request loadgen.Request) loadgen.Reply {
	reply := h.next.Send(ctx, request)
	if reply.Sample.Detail != "" {
		reply.Sample.Detail = h.Hide(reply.Sample.Detail)
	}
	return reply
}

func (s secrets) handler(next slog.Handler) slog.Handler { return hidingHandler{next, s} }

type hidingHandler struct {
	slog.Handler
	secrets secrets
}

func (h hidingHandler) Handle(ctx context.Context, record slog.Record) error {
	hidden := slog.NewRecord(record.Time, record.Level, h.secrets.Hide(record.Message), record.PC)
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
		return slog.String(attr.Key, h.secrets.Hide(value.String()))
	default:
		return attr
	}
}
