package loadgen

import (
	"bytes"

	"github.com/servebench/servebench/results"
)

// Limits on what a server may send.
const (
	maxEventBytes = 16 << 20
	maxReplyBytes = 256 << 20
	// A choice may have chunksPerToken for each token asked for, and spareChunks more: some
	// gateways send a letter at a time, and some servers do not count reasoning against the limit.
	chunksPerToken, spareChunks = 16, 1 << 17
	maxChoicesInEvent           = 1 << 16
)

var byteOrderMark = []byte("\xef\xbb\xbf")

// eventSplitter cuts a server-sent event stream into events, wherever the network split it.
type eventSplitter struct {
	// emit gets each event's data, which is valid only during the call.
	emit func(data []byte, isError bool) error

	partial []byte // a line whose end has not come
	data    []byte
	hasData bool
	isError bool
	// afterCR is set when the last line ended in CR, so that a following LF belongs to it.
	afterCR bool
	// stray holds the start of the first line that is no part of the format.
	stray string
}

func (s *eventSplitter) feed(input []byte) error {
	for len(input) > 0 {
		if s.afterCR && input[0] == '\n' {
			input = input[1:]
		}
		s.afterCR = false
		end := lineEnd(input)
		if end < 0 {
			s.partial = append(s.partial, input...)
			return s.checkSize()
		}
		line := input[:end]
		if len(s.partial) > 0 {
			line = append(s.partial, line...)
			s.partial = line[:0]
		}
		s.afterCR, input = input[end] == '\r', input[end+1:]
		// The usual event, one line of data and a blank one, needs no copy.
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok && !s.hasData && !s.isError && !s.afterCR &&
			len(input) > 0 && input[0] == '\n' && len(data) <= maxEventBytes {
			input = input[1:]
			if err := s.emit(data, false); err != nil {
				return err
			}
		} else if err := s.line(line); err != nil {
			return err
		}
	}
	return nil
}

func lineEnd(input []byte) int {
	end := bytes.IndexByte(input, '\n')
	if end >= 0 {
		input = input[:end]
	}
	if carriageReturn := bytes.IndexByte(input, '\r'); carriageReturn >= 0 {
		return carriageReturn
	}
	return end
}

// finish takes the last event of a stream that closed without a blank line.
func (s *eventSplitter) finish() error {
	if len(s.partial) > 0 {
		if err := s.line(s.partial); err != nil {
			return err
		}
	}
	return s.line(nil)
}

func (s *eventSplitter) line(line []byte) error {
	if len(line) == 0 {
		data, hasData, isError := s.data, s.hasData, s.isError
		s.data, s.hasData, s.isError = s.data[:0], false, false
		if !hasData {
			return nil
		}
		return s.emit(data, isError)
	}
	field, value, _ := bytes.Cut(bytes.TrimPrefix(line, byteOrderMark), []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(field) {
	case "data", "error": // older llama.cpp writes its errors in a field of their own
		if s.hasData {
			s.data = append(s.data, '\n')
		}
		s.data, s.hasData = append(s.data, value...), true
		s.isError = s.isError || field[0] == 'e'
	case "event":
		s.isError = s.isError || string(value) == "error"
	case "", "id", "retry":
	default:
		if s.stray == "" {
			s.stray = excerpt(line)
		}
	}
	return s.checkSize()
}

func (s *eventSplitter) checkSize() error {
	if len(s.partial)+len(s.data) > maxEventBytes {
		return failf(results.ClassTooLarge, "an event is longer than %d MB", maxEventBytes>>20)
	}
	return nil
}
