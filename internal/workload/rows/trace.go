package rows

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/io/textfile/records"
)

const (
	mooncakeBlock = 512
	maxTokens     = 10_000_000
)

// Call is one row of a trace.
type Call struct {
	// At counts from the trace's earliest row. A turn that has a delay is planned that long after the one before.
	At time.Duration
	// Input is the whole prompt's length, with any earlier turns.
	Input, Output int
	// Blocks name the prompt's pieces of the trace's BlockTokens; the trace may have none.
	Blocks []int64
	// Reused is left for the caller: how many of the leading Blocks an earlier call had too.
	Reused int
	// Link is set for a row of a session.
	Link *Link
}

// Trace is a file's successful calls, in order of time.
type Trace struct {
	Summary
	Calls []Call
	// BlockTokens is the length of the text that one of the hash_ids stands for.
	BlockTokens int
	// Last is the time of the file's last row, even if that is past the end that was asked for.
	Last time.Duration
}

// TraceOptions say how to read a trace.
type TraceOptions struct {
	// End, if above 0, keeps only the calls before it, so that the start of a week's trace can be replayed in little memory.
	End time.Duration
	// Unit is that of timestamps which are numbers; 0 leaves it to the file.
	Unit time.Duration
	// untimed is for a file that gives only lengths and sessions.
	untimed bool
}

// ReadTrace checks a whole trace.
func ReadTrace(path string, options TraceOptions) (Trace, error) {
	file, err := records.Open(path)
	if err != nil {
		return Trace{}, err
	}
	defer file.Close()
	return readTrace(records.NewInput(path, file), options)
}

// readLengths reads a trace as a dataset, whose load is the run's own.
func readLengths(in *records.Input) (Trace, error) { return readTrace(in, TraceOptions{untimed: true}) }

func readTrace(in *records.Input, options TraceOptions) (Trace, error) {
	var trace Trace
	var failed, unsorted tally
	var earliest, previous time.Duration
	// A later row can only lower earliest, so a call that is past the end stays so.
	pastEnd := func(call Call) bool { return options.End > 0 && call.At-earliest >= options.End }
	digest, reader := sha256.New(), newCallReader(options)
	err := reader.each(in, func(call Call, line int) error {
		if trace.Rows+failed.rows == 0 {
			earliest, previous = call.At, call.At
		}
		// Files of sessions list each one's turns together.
		if call.At < previous && call.Link == nil {
			unsorted.add(line)
		}
		call.addTo(digest, previous)
		earliest, previous, trace.Last = min(earliest, call.At), call.At, max(trace.Last, call.At)
		if call.Input == 0 || call.Output == 0 {
			failed.add(line)
			return nil
		}
		if trace.Rows++; pastEnd(call) {
			return nil
		}
		if len(trace.Calls) == in.MaxRows {
			return fmt.Errorf("the trace has more than the limit of %d rows; end it sooner with --trace-end (workload.trace_end)", in.MaxRows)
		}
		trace.Calls = append(trace.Calls, call)
		return nil
	})
	if err != nil {
		return Trace{}, err
	}
	if trace.Rows == 0 {
		return Trace{}, in.Faultf(0, "has no call with input and output tokens; check that it is the right file")
	}
	if err := reader.clock.checkUnit(); err != nil && !options.untimed {
		return Trace{}, in.Fault(0, err)
	}
	trace.Calls = slices.DeleteFunc(trace.Calls, pastEnd)
	slices.SortStableFunc(trace.Calls, func(a, b Call) int { return cmp.Compare(a.At, b.At) })
	for i := range trace.Calls {
		trace.Calls[i].At -= earliest
	}
	if err := linkSessions(trace.Calls); err != nil {
		return Trace{}, in.Fault(0, err)
	}
	if trace.BlockTokens = reader.blockSizes[0]; trace.BlockTokens != mooncakeBlock && reader.sawBlocks {
		fmt.Fprintln(digest, "block", trace.BlockTokens)
	}
	trace.Last -= earliest
	trace.Digest = hex.EncodeToString(digest.Sum(nil))
	trace.note(in.Path, failed, "failed calls, with 0 tokens, were left out; give them lengths to replay them")
	trace.note(in.Path, unsorted, "rows out of order are replayed by their timestamps; check that those are right")
	if doubt := reader.clock.doubt(); doubt != "" && !options.untimed {
		trace.Notes = append(trace.Notes, fmt.Sprintf("%s: %s.", filepath.Base(in.Path), doubt))
	}
	trace.noteUnsent(in.Path, reader.unsent, "such a file gives only times, lengths and sessions, so remove them, or give a dataset of prompts")
	return trace, nil
}

// addTo writes what is sent. Stored runs are matched by it, so a new part may be added only where it is set.
func (c Call) addTo(digest io.Writer, previous time.Duration) {
	fmt.Fprintln(digest, int64(c.At-previous), c.Input, c.Output, c.Blocks)
	if l := c.Link; l != nil && l.follows {
		fmt.Fprintf(digest, "follows %q %q %t %t\n", l.id, l.parent, l.Delayed, l.addsInput)
	}
}
