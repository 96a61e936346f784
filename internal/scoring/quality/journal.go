package quality

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
)

// entry is how far one conversation got. A later entry of the same index replaces it.
type entry struct {
	Index int `json:"index"`
	// Conversation is a digest of the prompt.
	Conversation string `json:"conversation"`
	// Reply is nil if the model gave none.
	Reply *string `json:"reply"`
	// Flagged is nil unless the reply was judged, by the judge of that identity.
	Flagged *bool  `json:"flagged"`
	Judge   string `json:"judge,omitempty"`
	Label   string `json:"label,omitempty"`
	Error   string `json:"error,omitempty"`
	// Prompt is kept for a flagged reply.
	Prompt string `json:"prompt,omitempty"`
}

// journal keeps each entry as soon as it exists, so that a kill loses only requests in flight.
type journal struct {
	file    *os.File
	entries map[int]entry
}

func openJournal(path string) (*journal, error) {
	entries, _, whole, err := readJournal(path)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	if err := file.Truncate(int64(whole)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &journal{file, entries}, nil
}

// readJournal also returns the identity of the latest judge, and the length of the whole lines: a kill or a full disk may have torn the last.
func readJournal(path string) (entries map[int]entry, judge string, whole int, err error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, "", 0, err
	}
	entries, whole = map[int]entry{}, bytes.LastIndexByte(data, '\n')+1
	number := 0
	for line := range bytes.Lines(data[:whole]) {
		number++
		var e entry
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, "", 0, fmt.Errorf("%s:%d is damaged (%w); remove that line", path, number, err)
		}
		entries[e.Index], judge = e, cmp.Or(e.Judge, judge)
	}
	return entries, judge, whole, nil
}

func (j *journal) add(e entry) error {
	if err := json.NewEncoder(j.file).Encode(e); err != nil {
		return fmt.Errorf("cannot save a judgment: %w", err)
	}
	j.entries[e.Index] = e
	return nil
}

// SaveFlagged copies the first samples' flagged replies from a journal, with their prompts, to a file of JSON lines.
// What only an earlier judge flagged is left out, as it is from the score.
func SaveFlagged(journalPath, path string, samples int) error {
	entries, judge, _, err := readJournal(journalPath)
	if err != nil {
		return err
	}
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, index := range slices.Sorted(maps.Keys(entries)) {
		if e := entries[index]; index < samples && e.Judge == judge && e.Flagged != nil && *e.Flagged {
			_ = encoder.Encode(map[string]any{"index": index, "prompt": e.Prompt, "reply": e.Reply, "label": e.Label, "labelled_by": "model"}) // a buffer takes all
		}
	}
	return renameio.WriteFile(path, lines.Bytes(), 0o644, renameio.WithTempDir(filepath.Dir(path)))
}

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:8])
}
