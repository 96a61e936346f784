// Package slurm is the target that runs as a batch job, submitted from this machine or from a login host.
package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/target/remote"
)

// coresPerGPU are for the server and the load. Slurm's own default is one for both, which would be what is measured.
const coresPerGPU = 8

// New returns the target.
func New(setup target.Setup) (target.Target, error) { return remote.New(setup, Launcher{}) }

// Launcher starts the agent as a job, which it knows by its name.
type Launcher struct{}

// submission puts the user's options after bench's defaults, and before what ties the job to its run.
func submission(p plan.Plan, job remote.Job, nodeCores int) []string {
	settings := p.Scenario.Deploy.Slurm
	_, count := p.Card()
	if count > 0 {
		settings.Gres = cmp.Or(settings.Gres, "gpu:"+strconv.Itoa(count))
	}
	if limit, err := time.ParseDuration(settings.Time); err == nil {
		settings.Time = strconv.Itoa(int(math.Ceil(limit.Minutes())))
	}
	args := []string{"sbatch", "--nodes=1", "--ntasks=1", "--output=/dev/null"}
	if !slices.ContainsFunc(settings.Options, func(option string) bool { return strings.HasPrefix(option, "--cpus-per-gpu") }) {
		args = append(args, "--cpus-per-task="+strconv.Itoa(min(coresPerGPU*max(count, 1), nodeCores)))
	}
	for _, option := range [][2]string{{"partition", settings.Partition}, {"account", settings.Account}, {"time", settings.Time}, {"gres", settings.Gres}} {
		if option[1] != "" {
			args = append(args, "--"+option[0]+"="+option[1])
		}
	}
	// A job that is queued again would have no order.
	return slices.Concat(args, settings.Options, []string{"--job-name=" + job.Name, "--no-requeue"})
}

func script(job remote.Job) string {
	return fmt.Sprintf("#!/bin/sh\nexec %s >>%s 2>&1\n", shellescape.QuoteCommand(job.Command), shellescape.Quote(path.Join(job.Folder, remote.OutputFile)))
}

// submit asks for no more cores than the partition's largest node has.
func submit(ctx context.Context, host *remote.Link, p plan.Plan, job remote.Job, more ...string) error {
	query := []string{"sinfo", "--noheader", "--exact", "--format=%c"}
	if partition := p.Scenario.Deploy.Slurm.Partition; partition != "" {
		query = append(query, "--partition="+partition)
	}
	listed, err := host.Run(ctx, remote.Command{Args: query})
	if err != nil {
		return failure.HostLost("cannot ask Slurm %w", err)
	}
	nodeCores := 1
	for word := range strings.FieldsSeq(listed) {
		cores, _ := strconv.Atoi(strings.TrimSuffix(word, "+"))
		nodeCores = max(nodeCores, cores)
	}
	_, err = host.Run(ctx, remote.Command{Args: append(submission(p, job, nodeCores), more...), Input: []byte(script(job))})
	if err != nil {
		return cmp.Or(ctx.Err(), refusal(err))
	}
	return nil
}

var outOfReach = regexp.MustCompile(`Socket timed out|Unable to contact slurm controller|Zero Bytes were transmitted|Resource temporarily unavailable`)

// refusal tells a job that Slurm will not take from a Slurm that does not answer.
func refusal(err error) error {
	said := strings.Join(strings.Fields(err.Error()), " ")
	switch {
	case errors.Is(err, failure.ErrHostLost):
		return err
	case outOfReach.MatchString(said):
		return failure.HostLost("cannot ask Slurm %s", said)
	}
	return failure.Input("Slurm refuses the job %s; correct deploy.slurm", said)
}

// Check has Slurm judge the job without queueing it.
func (Launcher) Check(ctx context.Context, host *remote.Link, p plan.Plan) error {
	return submit(ctx, host, p, remote.Job{Name: "servebench", Command: []string{"true"}}, "--test-only")
}

// Describe implements remote.Launcher.
func (Launcher) Describe(p plan.Plan, job remote.Job) string {
	return shellescape.QuoteCommand(submission(p, job, math.MaxInt)) + " <<'END'\n" + script(job) + "END"
}

// Shared is nothing for a job with GPUs, which Slurm keeps apart. Others would compete for a node's memory and caches.
func (Launcher) Shared(host *remote.Link, p plan.Plan) string {
	deploy := p.Scenario.Deploy
	if len(deploy.GPUs) > 0 {
		return ""
	}
	return host.Machine() + " slurm " + deploy.Slurm.Partition
}

// Start implements remote.Launcher.
func (Launcher) Start(ctx context.Context, host *remote.Link, p plan.Plan, job remote.Job) error {
	return submit(ctx, host, p, job)
}

// State implements remote.Launcher.
func (Launcher) State(ctx context.Context, host *remote.Link, job remote.Job) (remote.State, error) {
	listed, err := host.Run(ctx, remote.Command{Args: []string{"squeue", "--noheader", "--all", "--states=all", "--name=" + job.Name, "--sort=i", "--format=%i|%T|%r|%S|%N"}})
	return stateOf(listed), err
}

var endings = map[string]string{
	"TIMEOUT": "reached its time limit", "DEADLINE": "reached its deadline", "PREEMPTED": "was preempted", "CANCELLED": "was cancelled",
	"COMPLETED": "has ended", "FAILED": "failed", "OUT_OF_MEMORY": "ran out of memory", "NODE_FAIL": "lost its node", "BOOT_FAIL": "lost its node",
}

// endingFor is the state that a job will have once Slurm has cleaned up, where its reason tells.
var endingFor = map[string]string{"TimeLimit": "TIMEOUT", "OutOfMemory": "OUT_OF_MEMORY"}

func over(phase remote.Phase, job, status string) remote.State {
	return remote.State{Phase: phase, Detail: job + " " + cmp.Or(endings[status], "is ending"), Outgrown: status == "TIMEOUT" || status == "OUT_OF_MEMORY"}
}

// stateOf gives the oldest job that waits or runs, or else the newest.
func stateOf(listed string) remote.State {
	state := remote.State{Phase: remote.Ended}
	for line := range strings.Lines(listed) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		if len(fields) != 5 {
			continue
		}
		job, status, reason, start, node := "job "+fields[0], fields[1], fields[2], fields[3], fields[4]
		switch {
		case endings[status] != "":
			state = over(remote.Ended, job, status)
		case status == "COMPLETING":
			state = over(remote.Ending, job, endingFor[reason])
		case status != "PENDING":
			return remote.State{Phase: remote.Running, Detail: job + " runs on " + node}
		case reason == "None": // Slurm has yet to look at it
			return remote.State{Phase: remote.Pending, Detail: job + " is pending"}
		case start == "N/A":
			return remote.State{Phase: remote.Pending, Detail: fmt.Sprintf("%s is pending (%s)", job, reason)}
		default:
			return remote.State{Phase: remote.Pending, Detail: fmt.Sprintf("%s is pending (%s), and may start at %s", job, reason, start)}
		}
	}
	return state
}

// Kill implements remote.Launcher.
func (Launcher) Kill(ctx context.Context, host *remote.Link, job remote.Job) error {
	_, err := host.Run(ctx, remote.Command{Args: []string{"scancel", "--name=" + job.Name}})
	return err
}
