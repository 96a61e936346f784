package remote

// The bench that works on the host, apart from any connection. It ends when it is told to, or when its lease runs out.

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hpke"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/host/machine"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/retry"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/results"
)

const (
	idlePause  = 25 * time.Millisecond
	watchPause = 250 * time.Millisecond
)

var errDismissed = errors.New("the agent was dismissed")

// Assistant takes a run's steps on this machine.
type Assistant interface {
	Take(context.Context, target.Step) error
	// End stops whatever it has started.
	End(context.Context) error
}

// Hire makes an order's assistant, and gives the run its reporter.
type Hire func(context.Context, Order, *runstore.Run, progress.View) (Assistant, error)

type agent struct {
	progress.Unseen
	folder string
	log    slog.Handler
	run    *runstore.Run

	mu    sync.Mutex
	state state
	told  []byte
	// cancel calls off the step of that number.
	number int
	cancel func()
}

// Work is the agent of the run in a folder.
func Work(ctx context.Context, folder string, lease time.Duration, hire Hire) error {
	a := &agent{folder: folder, run: &runstore.Run{Run: &results.Run{Dir: filepath.Join(folder, copyFolder)}}}
	// A submission whose answer was lost is repeated, and the second agent must leave the first alone.
	log, err := os.OpenFile(a.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	a.log = slog.NewJSONHandler(log, nil)
	ctx, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	renewal, renewedAt := "", time.Now()
	stopWatching := progress.Every(watchPause, func() {
		if now := string(a.read(leaseFile)); now != "" && now != renewal {
			renewal, renewedAt = now, time.Now()
		}
		if a.read(stopFile) != nil {
			leave(errDismissed)
		} else if time.Since(renewedAt) > lease {
			leave(fmt.Errorf("it had no word from bench for %s", lease))
		}
		a.watchStep()
	})
	err = a.serve(ctx, hire)
	stopWatching()
	if cause := context.Cause(ctx); errors.Is(cause, errDismissed) {
		return nil
	} else if ctx.Err() != nil {
		err = cause
	}
	return cmp.Or(a.tell(func(s *state) { s.Left = err.Error() }), err)
}

func (a *agent) path(name string) string { return filepath.Join(a.folder, name) }

// read is nil for a missing file.
func (a *agent) read(name string) []byte {
	file, err := openFresh(a.path(name))
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(file) // it is read again soon
	return data
}

func (a *agent) watchStep() {
	cancelled, _ := strconv.Atoi(string(a.read(cancelFile)))
	_ = a.tell(func(*state) { // the next one says it all again
		if a.cancel != nil && cancelled == a.number {
			a.cancel()
		}
	})
}

// tell writes the state, if it has changed.
func (a *agent) tell(change func(*state)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.state)
	encoded, err := json.Marshal(a.state)
	if err == nil && !bytes.Equal(encoded, a.told) {
		if err = (Service{}).Post(Piece{Path: a.path(stateFile), Data: encoded}, nil); err == nil {
			a.told = encoded
		}
	}
	return err
}

// serve always returns an error.
func (a *agent) serve(ctx context.Context, hire Hire) (err error) {
	order, err := a.receiveOrder(ctx)
	if err != nil {
		return err
	}
	var assistant Assistant
	for {
		next, err := a.receiveStep(ctx)
		if err != nil {
			return err
		}
		if assistant == nil {
			if assistant, err = hire(ctx, order, a.run, a); err == nil {
				defer func() { _ = assistant.End(context.WithoutCancel(ctx)) }() // the keeper sees to the rest
			}
		}
		if err == nil {
			err = a.take(ctx, assistant, next)
		}
		// A scheduler's signal also ends the server, whose death then says nothing of it.
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := a.tell(func(s *state) { *s = state{Done: next.Number, Result: resultOf(err)} }); err != nil {
			return err
		}
	}
}

func (a *agent) take(ctx context.Context, assistant Assistant, next request) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a.mu.Lock()
	a.cancel = cancel
	a.mu.Unlock()
	err := assistant.Take(ctx, next.Step)
	return a.run.Progress.Secrets().HideIn(cmp.Or(a.run.Save(), err))
}

func (a *agent) receiveOrder(ctx context.Context) (order Order, err error) {
	key, err := sealKEM.GenerateKey()
	if err == nil {
		err = Service{}.Post(Piece{Path: a.path(keyFile), Data: key.PublicKey().Bytes()}, nil)
	}
	var sealed []byte
	for err == nil && sealed == nil {
		sealed, err = a.read(orderFile), retry.Sleep(ctx, idlePause)
	}
	if err != nil {
		return order, err
	}
	text, err := hpke.Open(key, sealKDF, sealAEAD, nil, sealed)
	if err != nil {
		return order, fmt.Errorf("cannot open the order: %w", err)
	}
	return ReadOrder(bytes.NewReader(text))
}

// ReadOrder also gives this process the order's variables and its GPU.
func ReadOrder(from io.Reader) (order Order, err error) {
	decoder := json.NewDecoder(from)
	decoder.UseNumber() // a seed in extra_body stays exact
	if err := decoder.Decode(&order); err != nil || order.Scenario == nil {
		return order, errors.New("this is no order: only bench itself starts this command")
	}
	for name, value := range order.Defaults {
		if os.Getenv(name) == "" && (name != "HF_HUB_CACHE" || os.Getenv("HF_HOME")+order.Env["HF_HOME"] == "") {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	for name, value := range order.Env {
		err = errors.Join(err, os.Setenv(name, value))
	}
	if order.Card.Name != "" {
		err = errors.Join(err, cards.Register(order.Card))
	}
	return order, err
}

// receiveStep puts its record into the run.
func (a *agent) receiveStep(ctx context.Context) (next request, err error) {
	for seen := (Piece{Path: a.path(stepFile)}); err == nil && next.Number <= a.number; {
		var piece Piece
		if err = cmp.Or(Service{}.Read(seen, &piece), ctx.Err()); err == nil && piece.Data != nil {
			seen.Stamp, err = piece.Stamp, json.Unmarshal(piece.Data, &next)
		} else if err == nil {
			err = retry.Sleep(ctx, idlePause)
		}
	}
	var record results.Record
	if err = cmp.Or(err, json.Unmarshal(next.Record, &record), os.MkdirAll(a.run.Dir, 0o700)); err != nil {
		return next, err
	}
	record.Environment.Client = machine.Describe()
	record.Environment.Host, _ = os.Hostname()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.run.Record, a.number, a.cancel = record, next.Number, nil
	return next, nil
}

func (a *agent) Handler(string) slog.Handler { return a.log }

func (a *agent) Status(_ string, remaining time.Duration, parts ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.state.Status, a.state.Remaining = parts, remaining
}

func (a *agent) Figures(_ string, figures []progress.Figure) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.state.Figures = figures
}
