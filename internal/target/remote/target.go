// Package remote is what the targets ssh and slurm share: a bench on another machine, the agent, takes a run's steps
// there as target local would, and its figures come home as they are made.
package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/target/local"
	"github.com/servebench/servebench/internal/weights"
)

// Target is a host, with its way of starting an agent.
type Target struct {
	target.Setup
	visit
	supply *weights.Supply
	mirror *mirror
	// seeded says that the host has a copy of the run, and registered that the teardown will come here.
	seeded, registered bool
	// agent is nil while none is at work.
	agent *hired
}

// New uses no network.
func New(setup target.Setup, launcher Launcher) (target.Target, error) {
	t := &Target{Setup: setup, visit: visit{link: newLink(setup.Plan.Scenario.Deploy.SSH, setup.Embedded, setup.Progress), launcher: launcher}}
	t.supply = &weights.Supply{Spec: setup.Plan.Weights(), Progress: setup.Progress, StaysAway: true}
	if _, err := os.Stat(t.supply.Source); err != nil && weights.IsLocal(t.supply.Source) {
		t.supply.Unneeded = "the weights are on the host"
	}
	return t, nil
}

// Weights is only for a look at the model. The agent has its own.
func (t *Target) Weights() *weights.Supply { return t.supply }

// Reach leaves the host to Preflight, so that the hosts of a matrix are asked side by side.
func (*Target) Reach(context.Context) error { return nil }

// Sharing is Apart, since runs take their turns at a host by themselves.
func (*Target) Sharing() target.Sharing { return target.Apart }

// Check implements target.Target.
func (t *Target) Check() error {
	if t.Keep {
		return failure.Input("--keep would hold a GPU of %s with nothing to free it; start the server there yourself", t.link.Name())
	}
	var err error
	if t.supply.Unneeded == "" {
		err = t.supply.Check()
	}
	if t.link.settings.Host != "" {
		err = cmp.Or(err, t.Plan.CheckPortable())
	}
	draft := t.supply.Draft()
	_, renderErr := local.Render(t.Plan.Serve(draft))
	return cmp.Or(err, renderErr)
}

// Render gives the server's command line, and how the host is reached.
func (t *Target) Render(spec engine.Spec, _ weights.Model) (target.Rendering, error) {
	command, err := local.Render(spec)
	var lines []string
	if settings := t.link.settings; settings.Host != "" {
		lines = append(lines, "ssh "+shellescape.QuoteCommand(sshArguments(settings.Host, new(secret.Finder).SSHOptions(settings.Options))))
	}
	lines = append(lines, t.launcher.Describe(t.Plan, jobOf("ID", t.link.dir(), "bench", t.link.settings.Lease)))
	secrets := t.Progress.Secrets()
	return target.Rendering{Command: secrets.HideAll(command), Launch: secrets.Hide(strings.Join(lines, "\n"))}, err
}

// Start is the agent's to do.
func (*Target) Start(context.Context, engine.Spec, weights.Model, io.Writer) (target.Server, error) {
	return target.Server{}, errors.ErrUnsupported
}

// Conflict holds for any two hosts, since two names may be one machine's, and a queue may never start a second job beside the first.
func (*Target) Conflict(other plan.Plan) string {
	if other.Target.Uses("deploy.ssh") {
		return "they may need the same machine"
	}
	return ""
}

// Preflight finds a wrong host, key or partition, or a full disk, before anything is downloaded.
func (t *Target) Preflight(ctx context.Context) error {
	t.register()
	if err := t.link.checkRoom(ctx, 0); err != nil {
		return err
	}
	for _, path := range t.pathsThere() {
		if !t.link.has(ctx, path) {
			return cmp.Or(ctx.Err(), failure.Input("%s is not on %s; correct the path, or to have a file sent, name it relative to the scenario's folder", path, t.link.Name()))
		}
	}
	return t.launcher.Check(ctx, t.link, t.Plan)
}

// pathsThere are those that the host must have itself: a model or working folder that is not here, and a command's whole paths that are.
func (t *Target) pathsThere() (paths []string) {
	s := t.Plan.Scenario
	for _, path := range []string{s.Model, s.Deploy.WorkDir} {
		if _, err := os.Stat(path); err != nil && filepath.IsAbs(path) {
			paths = append(paths, path)
		}
	}
	return append(paths, slices.DeleteFunc(commandPaths(s), func(path string) bool { return !filepath.IsAbs(path) || !isFile(path) })...)
}

func (t *Target) register() {
	if !t.registered {
		t.registered = true
		t.OnTeardown(t.leave)
	}
}

// Claim needs nothing of the host, since a run's place there is named by its random id.
func (t *Target) Claim(_ context.Context, create func() (*runstore.Run, error)) (*runstore.Run, error) {
	run, err := create()
	if err == nil {
		t.follow(run)
	}
	return run, err
}

func (t *Target) follow(run *runstore.Run) {
	t.uid = run.Record.UID
	t.mirror = &mirror{link: t.link, folder: t.path(copyFolder), run: run}
}

// Reclaim ends an agent that is still at work, and brings home what was measured while nobody listened.
func (t *Target) Reclaim(ctx context.Context, run *runstore.Run) (err error) {
	if !validUID.MatchString(run.Record.UID) {
		return failure.Input("the record has no uid, so the run cannot be resumed; start a new one")
	}
	t.follow(run)
	run.KeepNotes()
	if _, _, err = t.stop(ctx); err == nil {
		err = t.mirror.pull(ctx)
	}
	if err != nil {
		t.link.close()
		return err
	}
	// What is left of the copy is older than the resumed run.
	t.mirror.notes = nil
	t.register()
	return t.link.remove(ctx, t.path(copyFolder))
}

// leave removes the run's place on the host, once all that it holds is here.
func (t *Target) leave(ctx context.Context) error {
	defer t.link.close()
	if !t.seeded {
		return nil
	}
	err := t.Dismiss(ctx)
	if err == nil {
		err = t.link.remove(ctx, t.path(""))
	}
	if err != nil {
		return failure.HostLost("%s frees its GPUs by itself within %s; when it is in reach again, run: bench teardown %s (%s)", t.link.Name(), t.link.settings.Lease, t.mirror.run.Dir, err.Error())
	}
	return forget(t.uid)
}
