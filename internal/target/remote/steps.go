package remote

// This machine's side of a step: start an agent if there is none, post the step, and follow it to its end.

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hpke"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/retry"
	"github.com/servebench/servebench/internal/target"
)

const (
	// Short steps end between the first looks, and long ones are hardly disturbed by the later.
	firstLook, latestLook = 20 * time.Millisecond, 500 * time.Millisecond
	// A scheduler is asked less often, since all its users share it.
	statePause = 5 * time.Second
	// cancelGrace is the wait for a step that was called off to store what it has measured.
	cancelGrace = 20 * time.Second
)

// hired is what is known of the agent at work.
type hired struct {
	release func()
	steps   int
	logRead int64
	// job is as it was when last asked.
	job   State
	asked time.Time
}

// Take implements target.Delegate.
func (t *Target) Take(ctx context.Context, p plan.Plan, step target.Step) error {
	if t.agent == nil {
		if err := t.hire(ctx, p); err != nil {
			return err
		}
	}
	t.agent.steps++
	record, err := json.Marshal(t.mirror.run.Record)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(request{t.agent.steps, step, record})
	if err == nil {
		err = t.link.post(ctx, t.path(stepFile), encoded)
	}
	if err == nil {
		err = t.await(ctx, t.stepEnded)
	}
	if err != nil && strings.Contains(err.Error(), "HF_TOKEN") && !t.link.settings.ForwardCredentials {
		err = fmt.Errorf("%w\nyour own token reaches %s only with deploy.ssh.forward_credentials", err, t.link.Name())
	}
	if ctx.Err() == nil || t.agent == nil {
		return err
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelGrace)
	defer cancel()
	if t.link.post(grace, t.path(cancelFile), []byte(strconv.Itoa(t.agent.steps))) == nil {
		_ = t.await(grace, t.stepEnded) // the teardown looks once more
	}
	return ctx.Err()
}

func (t *Target) hire(ctx context.Context, p plan.Plan) (err error) {
	agent := &hired{release: func() {}}
	if shared := t.launcher.Shared(t.link, p); shared != "" {
		waiting := func() { t.Progress.Say("waiting for its turn on " + t.link.Name()) }
		if agent.release, err = awaitTurn(ctx, "run "+shared, waiting); err != nil {
			return err
		}
	}
	// The files go in our turn, so that they disturb no other run, and before the job, so that no GPU waits for them.
	order, err := t.order(ctx, p)
	if err != nil {
		agent.release()
		return err
	}
	t.agent = agent
	if !t.seeded {
		// The ledger names the place before it exists, so that a kill leaves nothing that cannot be found.
		if err := t.remember(); err != nil {
			return err
		}
		t.seeded = true
		if err := t.mirror.seed(ctx); err != nil {
			return err
		}
	}
	if err = t.link.remove(ctx, t.path(postFolder)); err == nil {
		err = t.link.post(ctx, t.path(leaseFile), []byte("new"))
	}
	if t.link.lease.Store(new(t.path(leaseFile))); err == nil {
		err = t.launcher.Start(ctx, t.link, p, t.job())
	}
	if err != nil {
		return err
	}
	return t.await(ctx, func(ctx context.Context) (bool, error) { return t.handOver(ctx, order) })
}

// handOver seals the order to the agent's key, once there is one.
func (t *Target) handOver(ctx context.Context, order Order) (done bool, err error) {
	encodedKey, err := t.link.Read(ctx, t.path(keyFile))
	if err != nil || encodedKey == nil {
		return false, err
	}
	key, keyErr := sealKEM.NewPublicKey(encodedKey)
	text, err := json.Marshal(order)
	if err = cmp.Or(err, keyErr); err == nil {
		text, err = hpke.Seal(key, sealKDF, sealAEAD, nil, text)
	}
	if err == nil {
		err = t.link.post(ctx, t.path(orderFile), text)
	}
	t.agent.asked = time.Time{}
	return true, err
}

// await looks until it is done, or the agent is gone.
func (t *Target) await(ctx context.Context, look func(context.Context) (done bool, err error)) error {
	for pause := firstLook; ; pause = min(pause*3/2, latestLook) {
		if done, err := look(ctx); done || err != nil {
			return err
		}
		if agent := t.agent; time.Since(agent.asked) > statePause {
			// A scheduler that does not answer says nothing of its job.
			if job, err := t.state(ctx); err == nil && job != agent.job {
				if agent.job = job; !job.Phase.over() && job.Detail != "" {
					t.Progress.Log.Info(job.Detail)
				}
			}
			if agent.asked = time.Now(); agent.job.Phase == Pending {
				t.Progress.Say(agent.job.Detail)
			}
		}
		if t.agent.job.Phase.over() {
			return t.lost(ctx, "")
		}
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// stepEnded reads the state first, so that a step's files are all here when it is found to have ended.
func (t *Target) stepEnded(ctx context.Context) (bool, error) {
	now, err := t.readState(ctx)
	if err == nil {
		err = cmp.Or(t.relayLog(ctx), t.mirror.pull(ctx))
	}
	switch {
	case err != nil:
		return false, err
	case now.Done == t.agent.steps:
		now.Result.Message = strings.ReplaceAll(now.Result.Message, path.Join(t.link.root, t.mirror.folder), t.mirror.run.Dir)
		return true, now.Result.err()
	case now.Left != "":
		return true, t.lost(ctx, now.Left)
	case len(now.Status) > 0:
		t.Progress.Show(now.Remaining, now.Figures, now.Status...)
	}
	return false, nil
}

func (t *Target) readState(ctx context.Context) (now state, err error) {
	encoded, err := t.link.Read(ctx, t.path(stateFile))
	if err == nil && encoded != nil {
		err = json.Unmarshal(encoded, &now)
	}
	return now, err
}

func (t *Target) relayLog(ctx context.Context) error {
	piece, err := call[Piece](ctx, t.link, "Read", Piece{Path: t.path(logFile), Offset: t.agent.logRead})
	whole := piece.Data[:bytes.LastIndexByte(piece.Data, '\n')+1]
	t.agent.logRead += int64(len(whole))
	for line := range bytes.Lines(whole) {
		var head struct {
			Level slog.Level
			Msg   string
		}
		var values map[string]any
		if json.Unmarshal(line, &head) != nil || json.Unmarshal(line, &values) != nil {
			continue
		}
		var attributes []any
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if key != slog.TimeKey && key != slog.LevelKey && key != slog.MessageKey {
				attributes = append(attributes, key, values[key])
			}
		}
		t.Progress.Log.Log(ctx, head.Level, head.Msg, attributes...)
	}
	return err
}

// lost says why the agent has ended unasked, after bringing home what it left.
func (t *Target) lost(ctx context.Context, left string) error {
	job, err := t.dismiss(ctx)
	if err != nil {
		return err
	}
	if now, _ := t.readState(ctx); left == "" {
		left = now.Left
	}
	if output, _ := t.link.Read(ctx, t.path(OutputFile)); left == "" && output == nil {
		left = "it never began, as when its machine does not share " + t.link.root
	} else if left == "" {
		left = cmp.Or(fmt.Sprintf("%.500s", bytes.TrimSpace(output)), "it was killed")
	}
	ending := failure.HostLost
	if job.Outgrown {
		ending = fmt.Errorf
	}
	return ending("the work on %s ended early (%s); %s", t.link.Name(), strings.TrimPrefix(job.Detail+": "+left, ": "), howToGoOn)
}

// Dismiss implements target.Delegate.
func (t *Target) Dismiss(ctx context.Context) error {
	_, err := t.dismiss(ctx)
	return err
}

func (t *Target) dismiss(ctx context.Context) (job State, err error) {
	if t.agent == nil {
		return job, nil
	}
	defer t.agent.release()
	if job, _, err = t.stop(ctx); err == nil {
		err = cmp.Or(t.relayLog(ctx), t.mirror.pull(ctx))
	}
	if err == nil {
		t.agent = nil
	}
	return job, err
}
