// Package rows owns the file formats of datasets and traces. It tells them apart
// by content and checks every row; a fault is a textfile.Error with its line.
package rows

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/io/textfile/records"
)

// mostNamedKeys keeps the warning about unsent keys to a line or two.
const mostNamedKeys = 20

// mostThreads is how many conversation ids are watched for a repeat, which only earns a warning.
const mostThreads = 20_000

// Summary describes a whole file.
type Summary struct {
	// Rows counts those that can be sent. A dataset's session counts once.
	Rows int
	// Digest is of the parsed rows, so it does not depend on how the file was saved.
	Digest string
	Notes  []string
}

// Dataset describes a file of prompts, or holds a file of their lengths.
type Dataset struct {
	Summary
	// ChatOnly says that some row needs the chat API.
	ChatOnly bool
	// FirstFileLine is that of the first row that names a file, such as an image, or 0.
	FirstFileLine int
	// Lengths is set in place of any conversation.
	Lengths *Trace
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

// unsentKeys collects the keys that may have been meant for requests.
type unsentKeys struct {
	tally
	names []string
}

func (u *unsentKeys) add(line int, names []string) {
	if len(names) > 0 {
		u.tally.add(line)
	}
	for _, name := range names {
		if len(u.names) <= mostNamedKeys && !slices.Contains(u.names, name) {
			u.names = append(u.names, name)
		}
	}
}

func (s *Summary) noteUnsent(path string, u unsentKeys, remedy string) {
	var quoted []string
	for i, name := range u.names {
		if quoted = append(quoted, strconv.Quote(fmt.Sprintf("%.40s", name))); i == mostNamedKeys {
			quoted[i] = "and more"
		}
	}
	s.note(path, u.tally, "these keys are not used: "+strings.Join(quoted, ", ")+"; "+remedy)
}

var errTraceAsDataset = errors.New("this is a trace, which holds no text; pass it as --trace (workload.trace)")

// ReadDataset checks a whole dataset, and hands each row that can be sent to keep, in order. column may name the prompt's.
func ReadDataset(path, column string, keep func(Conversation)) (Dataset, error) {
	return readFile(path, column, false, keep)
}

func readFile(path, column string, pooled bool, keep func(Conversation)) (Dataset, error) {
	file, err := records.Open(path)
	if err != nil {
		return Dataset{}, err
	}
	defer file.Close()
	in := records.NewInput(path, file)
	in.Column, in.Pooled = column, pooled
	return readDataset(in, keep)
}

// ParseDataset is ReadDataset for text that is already open.
func ParseDataset(name string, text io.Reader, keep func(Conversation)) (Dataset, error) {
	return readDataset(records.NewInput(name, text), keep)
}

func readDataset(in *records.Input, keep func(Conversation)) (Dataset, error) {
	head, err := in.Head()
	if err != nil {
		return Dataset{}, err
	}
	if in.Column == "" && holdsLengths(head) {
		trace, err := readLengths(in)
		return Dataset{Summary: trace.Summary, Lengths: &trace}, err
	}
	var dataset Dataset
	var all, empty, oddRoles, plain, tableLike tally
	var unsent unsentKeys
	// A session may go on anywhere in the file, so each is remembered, in 16 bytes.
	type sessionSoFar struct{ number, turns int32 }
	sessions, idSeed, digest := map[uint64]sessionSoFar{}, maphash.MakeSeed(), sha256.New()
	threads := map[string]bool{}
	err = eachRow(in, head, apart(func(row parsedRow) error {
		c := row.Conversation
		if all.add(c.Line); all.rows > in.MaxRows {
			return in.Faultf(c.Line, "the dataset has more than the limit of %d rows; use a part of it", in.MaxRows)
		}
		if c.empty() {
			empty.add(c.Line)
			return nil
		}
		if row.oddRole {
			oddRoles.add(c.Line)
		}
		if row.amongJSON {
			plain.add(c.Line)
		}
		if row.tableLike {
			tableLike.add(c.Line)
		}
		if row.namesFile && dataset.FirstFileLine == 0 {
			dataset.FirstFileLine = c.Line
		}
		if id := row.thread.Text(); id != "" && row.session == "" {
			if threads[id] {
				row.unsent = append(row.unsent, row.thread.Name)
			}
			if len(threads) < mostThreads {
				threads[id] = true
			}
		}
		unsent.add(c.Line, row.unsent)
		if row.session != "" {
			id := maphash.String(idSeed, row.session)
			session, known := sessions[id]
			if !known {
				session.number = int32(len(sessions) + 1)
			}
			if session.turns += int32(1 + len(c.Later)); session.turns > maxTurns {
				return in.Fault(c.Line, errManyTurns)
			}
			sessions[id], c.Session, c.Continues = session, int(session.number), known
		}
		if !c.Continues {
			dataset.Rows++
		}
		dataset.ChatOnly = dataset.ChatOnly || c.ChatOnly
		c.addTo(digest)
		keep(c)
		return nil
	}))
	if err != nil {
		return Dataset{}, err
	}
	if dataset.Rows == 0 {
		return Dataset{}, in.Faultf(empty.firstLine, "no row has text from a user; check that it is the right file")
	}
	dataset.Digest = hex.EncodeToString(digest.Sum(nil))
	dataset.note(in.Path, empty, "rows without text from a user were skipped; fill them in or remove them")
	dataset.noteUnsent(in.Path, unsent, `if one belongs in the request, move it into the prompt or into the row's "extra_body", and else remove it`)
	dataset.note(in.Path, oddRoles, "messages of unknown roles are sent as the user's; name them system, user or assistant, or as bot_name or user_name")
	dataset.note(in.Path, plain, "plain lines among the JSON rows are sent as prompts; remove any that is a title or a comment")
	dataset.note(in.Path, tableLike, `each line is sent as a prompt; if this is a table, name a column "prompt", and if not, rename the file to .txt`)
	return dataset, nil
}
