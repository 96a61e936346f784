package rows

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/textfile/records"
)

const (
	// BlockTokens is the length of the text that one of Mooncake's hash_ids stands for.
	BlockTokens = 512

	maxTokens = 10_000_000
)

// Call is one row of a trace.
type Call struct {
	// At counts from the trace's earliest row.
	At            time.Duration
	Input, Output int
	// Blocks name the prompt's pieces of BlockTokens; the trace may have none.
	Blocks []int64
}

var (
	timeColumns   = []string{"timestamp"}
	inputColumns  = []string{"contexttokens", "requesttokens"}
	outputColumns = []string{"generatedtokens", "responsetokens"}
)

func isTraceHeader(h records.Header) bool {
	return min(h.Column(timeColumns...), h.Column(inputColumns...), h.Column(outputColumns...)) >= 0
}

// Trace is a file's successful calls, in order of time.
type Trace struct {
	Summary
	Calls []Call
	// Last is the time of the file's last row, even if that is past the end that was asked for.
	Last time.Duration
}

// ReadTrace checks a whole trace. If end is above 0 it keeps only the calls before
// that, so that the start of a week's trace can be replayed in little memory.
func ReadTrace(path string, end time.Duration) (Trace, error) {
	file, err := records.Open(path)
	if err != nil {
		return Trace{}, err
	}
	defer file.Close()
	return readTrace(records.NewInput(path, file), end)
}

func readTrace(in *records.Input, end time.Duration) (Trace, error) {
	var trace Trace
	var failed, unsorted tally
	var earliest, previous time.Duration
	// A later row can only lower earliest, so a call that is past the end stays so.
	pastEnd := func(call Call) bool { return end > 0 && call.At-earliest >= end }
	digest := sha256.New()
	err := eachCall(in, func(call Call, line int) error {
		if trace.Rows+failed.rows == 0 {
			earliest, previous = call.At, call.At
		}
		if call.At < previous {
			unsorted.add(line)
		}
		fmt.Fprintln(digest, int64(call.At-previous), call.Input, call.Output, call.Blocks)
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
	trace.Calls = slices.DeleteFunc(trace.Calls, pastEnd)
	slices.SortStableFunc(trace.Calls, func(a, b Call) int { return cmp.Compare(a.At, b.At) })
	for i := range trace.Calls {
		trace.Calls[i].At -= earliest
	}
	trace.Last -= earliest
	trace.Digest = hex.EncodeToString(digest.Sum(nil))
	trace.note(in.Path, failed, "failed calls, with 0 tokens, were left out; give them lengths to replay them")
	trace.note(in.Path, unsorted, "rows out of order are replayed by their timestamps; check that those are right")
	return trace, nil
}

// eachCall visits calls whose At counts from the file's own zero.
func eachCall(in *records.Input, visit func(call Call, line int) error) error {
	head, err := in.Head()
	if err != nil {
		return err
	}
	if isJSON(head) {
		return eachJSONCall(in, visit)
	}
	h, ok := records.FindHeader(head, isTraceHeader)
	if !ok {
		return in.Faultf(1, "not a known trace; give CSV with the columns TIMESTAMP, ContextTokens and GeneratedTokens (Azure) "+
			"or Timestamp, Request tokens and Response tokens (BurstGPT), or Mooncake JSONL")
	}
	at, input, output := h.Column(timeColumns...), h.Column(inputColumns...), h.Column(outputColumns...)
	clock := clock{unit: time.Second, separator: h.Separator, needsDates: h.Names[input] == "contexttokens"}
	return in.EachRecord(h, max(at, input, output)+1, func(cells []string, line int) error {
		call, err := parseCall(&clock, cells[at], cells[input], cells[output])
		if err != nil {
			return err
		}
		return visit(call, line)
	})
}

type jsonCall struct {
	Timestamp    json.Number   `json:"timestamp"`
	InputLength  json.Number   `json:"input_length"`
	OutputLength json.Number   `json:"output_length"`
	HashIDs      []json.Number `json:"hash_ids"`
}

func (j jsonCall) parse(clock *clock) (Call, error) {
	if j.Timestamp == "" || j.InputLength == "" || j.OutputLength == "" {
		return Call{}, errors.New(`the row lacks "timestamp", "input_length" or "output_length"; add it, or pass a file of prompts as --dataset`)
	}
	call, err := parseCall(clock, string(j.Timestamp), string(j.InputLength), string(j.OutputLength))
	if err != nil {
		return Call{}, err
	}
	whole, begun := call.Input/BlockTokens, (call.Input+BlockTokens-1)/BlockTokens
	if ids := len(j.HashIDs); ids > 0 && (ids < whole || ids > whole+1) {
		return Call{}, fmt.Errorf("%d tokens need %d hash_ids, one for each 512, and the row has %d; correct or remove them", call.Input, begun, ids)
	}
	for _, id := range j.HashIDs {
		block, err := parseID(string(id))
		if err != nil {
			return Call{}, err
		}
		call.Blocks = append(call.Blocks, block)
	}
	return call, nil
}

func eachJSONCall(in *records.Input, visit func(call Call, line int) error) error {
	clock := clock{unit: time.Millisecond}
	return in.EachObject(func(row records.Object) error {
		var keys jsonCall
		if err := in.Decode(row, &keys); err != nil {
			return err
		}
		call, err := keys.parse(&clock)
		if err == nil {
			err = visit(call, row.Line)
		}
		if err != nil {
			return in.Fault(row.Line, err)
		}
		return nil
	})
}

func parseCall(clock *clock, at, input, output string) (call Call, err error) {
	if call.At, err = clock.parse(strings.TrimSpace(at)); err != nil {
		return call, err
	}
	if call.Input, err = parseTokens("input", input, clock.separator); err != nil {
		return call, err
	}
	call.Output, err = parseTokens("output", output, clock.separator)
	return call, err
}
