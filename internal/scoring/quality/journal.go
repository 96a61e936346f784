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
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/servebench/servebench/internal/scoring/journal"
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

// openJournal returns the entries so far, and readies the file for more.
func openJournal(path string) (map[int]entry, error) {
	lines, err := readJournal(path)
	if err != nil {
		return nil, err
	}
	entries, _ := latest(lines)
	return entries, journal.Write(path, lines)
}

func readJournal(path string) (lines []entry, err error) {
	err = journal.Read(path, func(line []byte) error {
		var e entry
		if err := json.Unmarshal(line, &e); err != nil {
			return fmt.Errorf("is damaged (%w); remove that line", err)
		}
		lines = append(lines, e)
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return lines, err
}

// latest returns each conversation's last entry, and the identity of the last judge.
func latest(lines []entry) (entries map[int]entry, judge string) {
	entries = map[int]entry{}
	for _, e := range lines {
		entries[e.Index] = e
		judge = cmp.Or(e.Judge, judge)
	}
	return entries, judge
}

// SaveFlagged copies the first samples' flagged replies from a journal, with their prompts, to a file of JSON lines.
// What only an earlier judge flagged is left out, as it is from the score.
func SaveFlagged(journalPath, path string, samples int) error {
	kept, err := readJournal(journalPath)
	if err != nil {
		return err
	}
	entries, judge := latest(kept)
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
