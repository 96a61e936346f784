// Package rows owns the file formats of datasets and traces. It tells them apart
// by content and checks every row; a fault is a textfile.Error with its line.
package rows

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"

	"github.com/servebench/servebench/internal/textfile/records"
)

// Summary describes a whole file.
type Summary struct {
	// Rows counts those that can be sent.
	Rows int
	// Digest is of the parsed rows, so it does not depend on how the file was saved.
	Digest string
	Notes  []string
}

// tally counts the rows that have something in common.
type tally struct{ rows, firstLine int }

func (t *tally) add(line int) {
	if t.rows++; t.rows == 1 {
		t.firstLine = line
	}
}

func (s *Summary) note(path string, t tally, what string) {
	if t.rows > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("%s: %s (rows: %d, the first at line %d).", filepath.Base(path), what, t.rows, t.firstLine))
	}
}

var (
	promptColumns     = []string{"prompt", "prompts", "question", "instruction", "text", "input"}
	errTraceAsDataset = errors.New("this is a trace, which holds no text; pass it as --trace (workload.trace)")
)

// jsonRow finds rows below a stray first line, which must not turn them all into plain text.
var jsonRow = regexp.MustCompile(`(?im)^\s*\[?\s*\{.*"(prompt|messages|conversations|chat_history|input_length)"\s*:`)

func isJSON(head []byte) bool { return records.StartsAsJSON(head) || jsonRow.Match(head) }

// ReadDataset checks a whole dataset, and hands each row that can be sent to keep, in order.
func ReadDataset(path string, keep func(Conversation)) (Summary, error) {
	file, err := records.Open(path)
	if err != nil {
		return Summary{}, err
	}
	defer file.Close()
	return ParseDataset(path, file, keep)
}

// ParseDataset is ReadDataset for text that is already open.
func ParseDataset(name string, text io.Reader, keep func(Conversation)) (Summary, error) {
	return readDataset(records.NewInput(name, text), keep)
}

func readDataset(in *records.Input, keep func(Conversation)) (Summary, error) {
	var summary Summary
	var empty, lostParts, oddRoles tally
	digest := sha256.New()
	err := eachConversation(in, func(c Conversation) error {
		if summary.Rows+empty.rows == in.MaxRows {
			return in.Faultf(c.Line, "the dataset has more than the limit of %d rows; use a part of it", in.MaxRows)
		}
		if c.empty() {
			empty.add(c.Line)
			return nil
		}
		if c.lostParts {
			lostParts.add(c.Line)
		}
		if c.oddRole {
			oddRoles.add(c.Line)
		}
		summary.Rows++
		c.addTo(digest)
		keep(c)
		return nil
	})
	if err != nil {
		return Summary{}, err
	}
	if summary.Rows == 0 {
		return Summary{}, in.Faultf(empty.firstLine, "no row has text from a user; check that it is the right file")
	}
	summary.Digest = hex.EncodeToString(digest.Sum(nil))
	summary.note(in.Path, empty, "rows without text from a user were skipped; fill them in or remove them")
	summary.note(in.Path, lostParts, "only the text of messages is sent; remove the rows with images or sound if they matter")
	summary.note(in.Path, oddRoles, "messages of unknown roles are sent as the user's; name them system, user or assistant, or as bot_name or user_name")
	return summary, nil
}

func (c Conversation) addTo(digest hash.Hash) {
	fmt.Fprintf(digest, "%d %q %q %q %q %d\n", c.Shape, c.BotName, c.UserName, c.Memory, c.Prompt, len(c.Turns))
	for _, turn := range c.Turns {
		fmt.Fprintf(digest, "%t %d %s", turn.Bot, len(turn.Text), turn.Text)
	}
}

func eachConversation(in *records.Input, visit func(Conversation) error) error {
	head, err := in.Head()
	if err != nil {
		return err
	}
	h, isTable := records.FindHeader(head, func(h records.Header) bool { return h.Column(promptColumns...) >= 0 })
	// Any text is a valid list of prompts, so only its name can show that a file was meant as something else.
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(in.Path), ".gz"))
	namedTable := extension == ".csv" || extension == ".tsv"
	isTable = isTable && (namedTable || h.Topmost || h.FitsNextLine) // else it is a prompt such as "Question:"
	if records.StartsAsJSON(head) || !isTable && isJSON(head) {
		return eachJSONConversation(in, visit)
	}
	if isTable {
		column := h.Column(promptColumns...)
		return in.EachRecord(h, column+1, func(cells []string, line int) error {
			return visit(bare(strings.TrimSpace(cells[column]), line))
		})
	}
	if h, ok := records.FindHeader(head, isTraceHeader); ok {
		return in.Fault(h.Line, errTraceAsDataset)
	}
	switch {
	case namedTable:
		return in.Faultf(1, `no column is named "prompt"; name one so, or rename the file to .txt for a prompt a line`)
	case extension == ".json" || extension == ".jsonl":
		return eachJSONConversation(in, visit)
	}
	return eachLine(in, visit)
}

func eachLine(in *records.Input, visit func(Conversation) error) error {
	for line := 1; ; line++ {
		text, err := in.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return in.Fault(line, err)
		}
		if text = strings.TrimSpace(text); text != "" {
			if err := visit(bare(text, line)); err != nil {
				return err
			}
			in.EndRow()
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
	}
}

// eachJSONConversation parses batches of rows on all cores, and visits them in order.
func eachJSONConversation(in *records.Input, visit func(Conversation) error) error {
	const batchBytes = 2 << 20
	var batch []records.Object
	var size int
	flush := func() error {
		parsed, faults := make([]Conversation, len(batch)), make([]error, len(batch))
		var group sync.WaitGroup
		workers := runtime.GOMAXPROCS(0)
		for worker := range workers {
			group.Go(func() {
				for i := worker; i < len(batch); i += workers {
					parsed[i], faults[i] = conversation(in, batch[i])
				}
			})
		}
		group.Wait()
		batch, size = batch[:0], 0
		for i, c := range parsed {
			if faults[i] != nil {
				return faults[i]
			}
			if err := visit(c); err != nil {
				return err
			}
		}
		return nil
	}
	err := in.EachObject(func(row records.Object) error {
		batch, size = append(batch, row), size+len(row.Text)
		if size < batchBytes {
			return nil
		}
		return flush()
	})
	if earlier := flush(); earlier != nil {
		return earlier
	}
	return err
}
