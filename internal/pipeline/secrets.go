package pipeline

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/publish/s3"
	"github.com/servebench/servebench/loadgen"
)

// secrets applies a set to what a run sends and logs.
type secrets struct{ secret.Set }

// hiddenValues are the scenario's, as they are sent.
func (j *job) hiddenValues() (values []secret.Value) {
	sent := *j.scenario
	sent.Workload.Headers, sent.Deploy.Env = j.expanded.headers, j.expanded.env
	for _, hidden := range sent.Hidden() {
		values = append(values, secret.Value(hidden))
	}
	return values
}

// knownSecrets includes keys that the run does not use, since a server of ours can read their files.
func (j *job) knownSecrets() secrets {
	var used secret.Finder
	for name, value := range j.expanded.used {
		used.Named(name, strings.TrimSpace(value))
	}
	keys := slices.Concat(slices.Collect(maps.Values(j.graders.keys)), s3.StoredKeys(), []string{j.options.serviceKey, hub.StoredToken()})
	if j.cluster != nil && j.cluster.Cluster != nil {
		keys = slices.AppendSeq(keys, maps.Values(j.cluster.run.Credentials))
	}
	all := secret.NewSet(slices.Concat(j.hiddenValues(), used.Found, secret.OwnKeys(), secret.Keys(keys...))...)
	s, setup := j.scenario, setupOf(j.scenario)
	return secrets{all.Sparing(s.Name, s.Model, s.ModelName, s.Workload.Dataset, s.Workload.Trace, setup.Variant, setup.URL, j.options.OutDir)}
}

// publicName hides in a model's name only a key that reads like no name, and spares that name from then on.
func (j *job) publicName(model string) string {
	name := j.secrets.SparingWords().Hide(model)
	j.secrets.Set = j.secrets.Sparing(name)
	return name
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
