package pipeline

import (
	"fmt"
	"slices"

	"github.com/servebench/servebench/internal/plan/loadspec"
)

// note adds a warning to the record.
func (j *job) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(j.notes, text) {
		j.notes = append(j.notes, text)
	}
}

func (j *job) noteAll(texts []string) {
	for _, text := range texts {
		j.note("%s", text)
	}
}

func (j *job) dropNotes(texts ...string) {
	j.notes = slices.DeleteFunc(j.notes, func(note string) bool { return slices.Contains(texts, note) })
}

// keepNotes carries over a stored record's warnings, but for those that follow from its figures.
// Those are worded anew, with advice that depends on the run's load.
func (j *job) keepNotes() {
	loadspec.Recover(j.record, j.run.Dir)
	j.noteAll(j.record.StoredNotes())
}
