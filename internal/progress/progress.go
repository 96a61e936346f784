// Package progress carries what a run tells its user: the log, the live line and the notes for its record.
// Nothing leaves it with a secret.
package progress

import (
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/secret"
)

// LevelDetail is for lines that only tell a reader of plain logs that work goes on.
const LevelDetail = slog.LevelInfo - 1

// View shows running pipelines to a person. Each has a label, which is empty when there is only one.
type View interface {
	Handler(label string) slog.Handler
	// Status replaces the pipeline's live line, whose most wanted parts come first; none remove it. remaining is zero when unknown.
	Status(label string, remaining time.Duration, parts ...string)
	// Figures replaces those that go with the live line.
	Figures(label string, figures []Figure)
	// Stages says which of its stages the pipeline is in.
	Stages(label string, names []string, current int)
}

// Unseen is the view of work that nobody watches.
type Unseen struct{}

// Handler drops the log.
func (Unseen) Handler(string) slog.Handler { return slog.DiscardHandler }

// Status does nothing.
func (Unseen) Status(string, time.Duration, ...string) {}

// Figures does nothing.
func (Unseen) Figures(string, []Figure) {}

// Stages does nothing.
func (Unseen) Stages(string, []string, int) {}

// Reporter speaks for one run. It is safe for concurrent use.
type Reporter struct {
	Log *slog.Logger
	// Label tells the run from others that are shown with it; it is empty for a lone one.
	Label string
	view  View

	mu      sync.Mutex
	secrets secret.Set
	sink    slog.Handler
	notes   []string
	// stage and status are on the live line, and due is when that work should end.
	stage, status string
	due           time.Time
	// entered is when the stage began, and told says that it logs its own status.
	entered time.Time
	told    bool
}

// New returns the reporter of a run that has these secrets.
func New(view View, label string, secrets secret.Set) *Reporter {
	r := &Reporter{Label: label, view: view, secrets: secrets, sink: view.Handler(label)}
	r.Log = slog.New(hidingHandler{reporter: r})
	return r
}

// AlsoLogTo copies the log from now on, in full and as JSON lines.
func (r *Reporter) AlsoLogTo(file io.Writer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sink = slog.NewMultiHandler(r.sink, slog.NewJSONHandler(file, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

// Secrets are those that are known by now.
func (r *Reporter) Secrets() secret.Set {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.secrets
}

// SetSecrets replaces them, as when a sign-in has given new keys.
func (r *Reporter) SetSecrets(secrets secret.Set) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.secrets = secrets
}

// Public returns the error with the run's label, and without its secrets.
func (r *Reporter) Public(err error) error {
	err = r.Secrets().HideIn(err)
	if err == nil || r.Label == "" {
		return err
	}
	return fmt.Errorf("%s: %w", r.Label, err)
}

// Note adds a warning for the record, once.
func (r *Reporter) Note(format string, args ...any) {
	r.NoteAll([]string{fmt.Sprintf(format, args...)})
}

// NoteAll is Note for finished sentences.
func (r *Reporter) NoteAll(texts []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, text := range texts {
		if !slices.Contains(r.notes, text) {
			r.notes = append(r.notes, text)
		}
	}
}

// DropNotes takes back those that no longer hold.
func (r *Reporter) DropNotes(texts ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes = slices.DeleteFunc(r.notes, func(note string) bool { return slices.Contains(texts, note) })
}

// Notes returns the warnings so far.
func (r *Reporter) Notes() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.secrets.HideAll(r.notes)
}
