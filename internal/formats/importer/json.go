package importer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/servebench/servebench/internal/io/textfile"
)

var (
	errUnknown        = errors.New("is in no known format")
	errManyBenchmarks = fmt.Errorf("holds more than the limit of %d benchmarks", maxParts)
)

func atLine(line int, err error) error { return &textfile.Error{Line: line, Err: err} }

// refuse names the file, and the formats that would do.
func refuse(path string, err error) error {
	refusal := &textfile.Error{Path: path, Err: err}
	if located, ok := errors.AsType[*textfile.Error](err); ok {
		refusal.Line, refusal.Err = located.Line, located.Err
	}
	return fmt.Errorf("%w\n%s", refusal, understood)
}

// eachObject visits one JSON object, several in a row, or those of an array.
func eachObject(data []byte, visit func(object []byte) error) error {
	if err := standardise(data); err != nil {
		return err
	}
	// The usual file is one object, which a decoder would copy several times.
	if object := bytes.TrimLeft(data, " \t\r\n"); bytes.HasPrefix(object, []byte("{")) && json.Valid(object) {
		if err := visit(object); err != nil {
			return atLine(1+bytes.Count(data[:len(data)-len(object)], []byte("\n")), textfile.PlainJSONError(err))
		}
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	for {
		start := len(data) - len(bytes.TrimLeft(data[decoder.InputOffset():], " \t\r\n"))
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if _, broken := errors.AsType[*json.SyntaxError](err); broken {
			// The decoder's own offset leaves out the white space between values.
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data[start:], new(present))); ok {
				start += max(int(syntax.Offset)-1, 0)
			}
		}
		objects := []json.RawMessage{value}
		if err == nil && value[0] == '[' {
			objects = nil
			err = json.Unmarshal(value, &objects)
		}
		for i := 0; err == nil && i < len(objects); i++ {
			err = visit(objects[i])
		}
		if err != nil {
			return atLine(1+bytes.Count(data[:start], []byte("\n")), textfile.PlainJSONError(err))
		}
	}
}

// present notes that a key is there, whatever it holds.
type present bool

func (p *present) UnmarshalJSON([]byte) error { *p = true; return nil }

func (c *contents) readJSON(path string, data []byte) error {
	log, before := &requestLog{path: path}, len(c.measurements)
	err := eachObject(data, func(object []byte) error {
		var has struct {
			Benchmarks                   []present
			Completed, Metadata, Metrics present
			Throughput                   present `json:"request_throughput"`
			ModelID                      present `json:"model_id"`
			InputConfig                  present `json:"input_config"`
			LLMPerf                      present `json:"results_num_requests_started"`
			LLMPerfRequest               present `json:"end_to_end_latency_s"`
			LoadSummary                  present `json:"load_summary"`
			StartTime                    present `json:"start_time"`
			Info                         present
			SubmissionID                 present `json:"submission_id"`
		}
		var found []*measurement
		err := json.Unmarshal(object, &has)
		switch {
		case err != nil:
			return errUnknown
		case len(has.Benchmarks) > maxParts:
			return errManyBenchmarks
		case has.Benchmarks != nil:
			found, err = readGuidellm(object)
		case bool(has.InputConfig):
			found, err = readAiperf(object)
		case bool(has.Throughput && (has.Completed || has.ModelID)):
			found, err = readVLLM(object)
		case bool(has.Metadata && has.Metrics):
			err = log.addAiperf(object)
		case bool(has.LLMPerf):
			found, err = readLLMPerf(object)
		case bool(has.LLMPerfRequest):
			err = log.addLLMPerf(object)
		case bool(has.LoadSummary):
			found, err = readInferencePerf(path, object)
		case bool(has.StartTime && has.Info):
			return errNoStage
		case bool(has.SubmissionID):
			return errors.New("is a run's record, which bench report and bench gate read as it is")
		default:
			return errUnknown
		}
		if c.measurements = append(c.measurements, found...); len(c.measurements)-before > maxParts {
			return errManyBenchmarks
		}
		return err
	})
	for _, m := range c.measurements[before:] {
		m.path = path
		if info, err := os.Stat(path); err == nil && m.began.IsZero() {
			m.began = info.ModTime()
			m.note("The result has no date in its tool's format, so the run is dated by its file. Keep the file's time when you copy it.")
		}
	}
	if len(log.samples) > 0 {
		c.requestLogs = append(c.requestLogs, log)
	}
	return err
}
