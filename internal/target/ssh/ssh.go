// Package ssh is the target that runs on a machine which the user's own ssh reaches.
package ssh

import (
	"bytes"
	"context"
	"encoding/json"
	"path"
	"strconv"

	"al.essio.dev/pkg/shellescape"

	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/target/remote"
	"github.com/servebench/servebench/scenarios"
)

// New returns the target.
func New(setup target.Setup) (target.Target, error) { return remote.New(setup, Launcher{}) }

// Launcher starts the agent as a process that outlives the connection.
type Launcher struct{}

// Check asks for the engine and the GPUs, before any weights are sent.
func (Launcher) Check(ctx context.Context, host *remote.Link, p plan.Plan) error {
	whole := remote.OrderFor(p)
	encoded, err := json.Marshal(remote.Order{Scenario: &scenarios.Scenario{Deploy: whole.Scenario.Deploy}, Card: whole.Card, Env: whole.Env})
	if err == nil {
		_, err = host.Run(ctx, remote.Command{Args: []string{host.Program(), "runner", "check"}, Input: encoded})
	}
	return err
}

// Describe implements remote.Launcher.
func (Launcher) Describe(_ plan.Plan, job remote.Job) string {
	return shellescape.QuoteCommand(job.Command)
}

// Shared is the whole host, whose processors the load and a quantizer need too.
func (Launcher) Shared(host *remote.Link, _ plan.Plan) string { return host.Machine() }

func pidFile(job remote.Job) string { return path.Join(job.Folder, path.Dir(remote.OutputFile), "pid") }

// Start implements remote.Launcher.
func (Launcher) Start(ctx context.Context, host *remote.Link, _ plan.Plan, job remote.Job) error {
	_, err := host.Run(ctx, remote.Command{Args: job.Command, PIDFile: pidFile(job), Log: path.Join(job.Folder, remote.OutputFile)})
	return err
}

// agentOf is zero if it has ended. The process must name the job's folder, since its id may be another's by now.
func agentOf(ctx context.Context, host *remote.Link, job remote.Job) (int, error) {
	text, err := host.Read(ctx, pidFile(job))
	pid, _ := strconv.Atoi(string(text))
	if err != nil || pid <= 0 {
		return 0, err
	}
	if command, err := host.Read(ctx, "/proc/"+strconv.Itoa(pid)+"/cmdline"); err != nil || !bytes.Contains(command, []byte(job.Folder)) {
		return 0, err
	}
	return pid, nil
}

// State implements remote.Launcher.
func (Launcher) State(ctx context.Context, host *remote.Link, job remote.Job) (remote.State, error) {
	if pid, err := agentOf(ctx, host, job); pid == 0 {
		return remote.State{Phase: remote.Ended}, err
	}
	return remote.State{Phase: remote.Running}, nil
}

// Kill leaves the server to the agent's keeper.
func (Launcher) Kill(ctx context.Context, host *remote.Link, job remote.Job) error {
	pid, err := agentOf(ctx, host, job)
	if pid > 0 {
		_, err = host.Run(ctx, remote.Command{Args: []string{"sh", "-c", "kill -9 " + strconv.Itoa(pid) + " || true"}})
	}
	return err
}
