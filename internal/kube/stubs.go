package kube

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"
)

var errUnwritten = errors.New("not written yet")

type Cluster struct {
	Context, Namespace string
	Inside             bool
}
type Needs struct {
	Tasks            bool
	Workers, Servers int
	S3               bool
}
type Claim struct{}
type Service struct {
	Pod, Node, NodeIP string
	GPUCounts         map[string]int
}
type ExitError struct {
	Code    int
	Message string
}
type Live struct {
	Name, SubmissionID, UID, Model, Developer string
	Created, Expires                          time.Time
	Kept, Ready                               bool
}

func (e *ExitError) Error() string { return e.Message }

// ServiceName makes a valid name of a submission id, with room for -profiler.
func ServiceName(submissionID, namespace string) string { return submissionID }

// NeedsRunner reports whether the server's pod runs bench to fetch its weights: call SetRunner before Deploy if so.
func NeedsRunner(Run, Server) bool                                          { return true }
func Connect(context, namespace string, log *slog.Logger) (*Cluster, error) { return nil, errUnwritten }
func Render(Run, Server, ...Task) ([]byte, error)                           { return nil, errUnwritten }
func (*Cluster) Preflight(context.Context, Run, Server, Needs) ([]string, []error) {
	return nil, []error{errUnwritten}
}
func (*Cluster) Claim(context.Context, Run) (*Claim, error)         { return nil, errUnwritten }
func (*Cluster) List(context.Context) ([]Live, error)               { return nil, errUnwritten }
func (*Cluster) Teardown(context.Context, string) ([]string, error) { return nil, errUnwritten }
func (*Claim) SetRunner(Runner)                                     {}
func (*Claim) Deploy(context.Context, Server, func(string), io.Writer) (*Service, error) {
	return nil, errUnwritten
}
func (*Claim) Remove(context.Context, string) error                         { return errUnwritten }
func (*Claim) RunTask(context.Context, Task, func(string), io.Writer) error { return errUnwritten }
func (*Claim) Keep(context.Context) error                                   { return errUnwritten }
func (*Claim) Release(context.Context) error                                { return errUnwritten }
func (*Service) URL() string                                                { return "" }
func (*Service) EngineVersion() string                                      { return "" }
func (*Service) Command() []string                                          { return nil }
func (*Service) Died() <-chan error                                         { return nil }
func (*Service) Stop(context.Context) error                                 { return errUnwritten }
func (*Service) Detach()                                                    {}
