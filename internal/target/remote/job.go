package remote

import (
	"cmp"
	"context"
	"errors"
	"path"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/retry"
)

// stopGrace is how long an agent may take to end its server, before it is killed.
const stopGrace = 30 * time.Second

// endingGrace is how long a job that its scheduler is ending gets to store its last figures.
const endingGrace = 10 * time.Second

// Launcher is what differs between targets: how an agent comes to run.
type Launcher interface {
	// Check finds what the host would refuse.
	Check(context.Context, *Link, plan.Plan) error
	// Describe says how an agent would be started, as lines of a shell.
	Describe(plan.Plan, Job) string
	Start(context.Context, *Link, plan.Plan, Job) error
	State(context.Context, *Link, Job) (State, error)
	Kill(context.Context, *Link, Job) error
	// Shared names what a plan's server would share with another's; runs with the same take turns. It is empty for nothing.
	Shared(*Link, plan.Plan) string
}

// Job is one run's place on a host.
type Job struct {
	// Name is unique to the run.
	Name, Folder string
	// Command starts its agent.
	Command []string
}

// State is a job's.
type State struct {
	Phase Phase
	// Detail says why it waits, where it runs or how it ended.
	Detail string
	// Outgrown says that it ended at its own limit of time or memory, as the same work would again.
	Outgrown bool
}

// Phase is what a job is doing.
type Phase string

func (p Phase) over() bool { return p == Ending || p == Ended }

// A job is Ending while its scheduler cleans up after it, which may take minutes. One that never was has ended too.
const (
	Pending Phase = "pending"
	Running Phase = "running"
	Ending  Phase = "ending"
	Ended   Phase = "ended"
)

// visit is a run's stay on a host.
type visit struct {
	link     *Link
	launcher Launcher
	uid      string
}

func (v visit) path(name string) string { return path.Join("runs", v.uid, name) }

func jobOf(uid, root, program string, lease time.Duration) Job {
	folder := path.Join(root, "runs", uid)
	return Job{Name: "servebench-" + uid, Folder: folder, Command: []string{program, "runner", "work", folder, lease.String()}}
}

func (v visit) state(ctx context.Context) (State, error) {
	if _, err := v.link.connect(ctx, nil); err != nil {
		return State{}, err
	}
	return v.launcher.State(ctx, v.link, v.job())
}

// job needs a connection to have been made.
func (v visit) job() Job { return jobOf(v.uid, v.link.root, v.link.program, v.link.settings.Lease) }

// stop returns once no agent is left, with how the last one ended. A scheduler that does not answer is asked again.
func (v visit) stop(ctx context.Context) (state State, stopped bool, err error) {
	defer v.link.lease.Store(nil)
	if _, err := v.link.connect(ctx, nil); err != nil {
		return state, false, err
	}
	began, patience, killed := time.Now(), stopGrace, false
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		state, err = v.state(ctx)
		if err == nil && (state.Phase == Ended || state.Phase == Ending && time.Since(began) > endingGrace) {
			return state, stopped, nil
		}
		if !stopped {
			// On a full disk, or where the folder is gone, only a kill will do.
			if stopped = true; v.link.post(ctx, v.path(stopFile), []byte("stop")) != nil {
				patience = 0
			}
		}
		if !killed && (state.Phase == Pending || time.Since(began) > patience) {
			killErr := v.launcher.Kill(ctx, v.link, v.job())
			killed, err = killErr == nil, cmp.Or(err, killErr)
		}
		if errors.Is(err, failure.ErrHostLost) || err != nil && time.Since(began) > stopGrace || retry.Sleep(ctx, pause) != nil {
			return state, stopped, cmp.Or(err, ctx.Err())
		}
	}
}
