package rows

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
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

// ReadDataset checks a whole dataset, and hands each row that can be sent to keep, in order.
func ReadDataset(path string, keep func(Conversation)) (Summary, error) {
	file, err := open(path)
	if err != nil {
		return Summary{}, err
	}
	defer file.Close()
	return readDataset(newInput(path, file), keep)
}

func readDataset(in *input, keep func(Conversation)) (Summary, error) {
	var summary Summary
	var empty, lostParts, oddRoles tally
	digest := sha256.New()
	err := in.eachConversation(func(c Conversation) error {
		if summary.Rows+empty.rows == in.maxRows {
			return in.faultf(c.Line, "the dataset has more than the limit of %d rows; use a part of it", in.maxRows)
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
		return Summary{}, in.faultf(empty.firstLine, "no row has text from a user; check that it is the right file")
	}
	summary.Digest = hex.EncodeToString(digest.Sum(nil))
	summary.note(in.path, empty, "rows without text from a user were skipped; fill them in or remove them")
	summary.note(in.path, lostParts, "only the text of messages is sent; remove the rows with images or sound if they matter")
	summary.note(in.path, oddRoles, "messages of unknown roles are sent as the user's; name them system, user or assistant, or as bot_name or user_name")
	return summary, nil
}

func (c Conversation) addTo(digest hash.Hash) {
	fmt.Fprintf(digest, "%d %q %q %q %q %d\n", c.Shape, c.BotName, c.UserName, c.Memory, c.Prompt, len(c.Turns))
	for _, turn := range c.Turns {
		fmt.Fprintf(digest, "%t %d %s", turn.Bot, len(turn.Text), turn.Text)
	}
}

func (in *input) eachConversation(visit func(Conversation) error) error {
	head, err := in.head()
	if err != nil {
		return err
	}
	h, isTable := findHeader(head, func(h header) bool { return h.column(promptColumns...) >= 0 })
	// Any text is a valid list of prompts, so only its name can show that a file was meant as something else.
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(in.path), ".gz"))
	namedTable := extension == ".csv" || extension == ".tsv"
	isTable = isTable && (namedTable || h.topmost || h.fitsNextLine) // else it is a prompt such as "Question:"
	if jsonStart.Match(head) || !isTable && isJSON(head) {
		return in.eachJSONConversation(visit)
	}
	if isTable {
		column := h.column(promptColumns...)
		return in.eachRecord(h, column+1, func(cells []string, line int) error {
			return visit(bare(strings.TrimSpace(cells[column]), line))
		})
	}
	if h, ok := findHeader(head, isTraceHeader); ok {
		return in.fault(h.line, errTraceAsDataset)
	}
	switch {
	case namedTable:
		return in.faultf(1, `no column is named "prompt"; name one so, or rename the file to .txt for a prompt a line`)
	case extension == ".json" || extension == ".jsonl":
		return in.eachJSONConversation(visit)
	}
	return in.eachLine(visit)
}

func (in *input) eachLine(visit func(Conversation) error) error {
	for line := 1; ; line++ {
		text, err := in.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return in.fault(line, err)
		}
		if text = strings.TrimSpace(text); text != "" {
			if err := visit(bare(text, line)); err != nil {
				return err
			}
			in.endRow()
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
	}
}

// eachJSONConversation parses batches of rows on all cores, and visits them in order.
func (in *input) eachJSONConversation(visit func(Conversation) error) error {
	const batchBytes = 2 << 20
	var batch []object
	var size int
	flush := func() error {
		parsed, faults := make([]Conversation, len(batch)), make([]error, len(batch))
		var group sync.WaitGroup
		workers := runtime.GOMAXPROCS(0)
		for worker := range workers {
			group.Go(func() {
				for i := worker; i < len(batch); i += workers {
					parsed[i], faults[i] = in.conversation(batch[i])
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
	err := in.eachObject(func(row object) error {
		batch, size = append(batch, row), size+len(row.text)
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
