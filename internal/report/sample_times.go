package report

import (
	"bufio"
	"bytes"
	"fmt"
	"iter"
	"os"

	"github.com/buger/jsonparser"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/results"
)

// maxSampleBytes holds the gaps of several million tokens.
const maxSampleBytes = 64 << 20

// sampleTime is the part of a Sample that places it on a timeline.
type sampleTime struct {
	Phase          results.Phase
	Start, Latency float64
	Failed         bool
}

// sampleTimes is Run.Samples for a caller that needs no more than a sampleTime, and is many times as fast.
// A request that the run cancelled, or that hung up, is left out, since it says nothing of the server, and so is a Carried copy.
func sampleTimes(r *results.Run, series string) iter.Seq2[sampleTime, error] {
	return func(yield func(sampleTime, error) bool) {
		path, err := runpath.Samples(r.Dir, series)
		if err != nil {
			yield(sampleTime{}, err)
			return
		}
		file, err := os.Open(path)
		if err != nil {
			yield(sampleTime{}, err)
			return
		}
		defer file.Close()
		lines := bufio.NewScanner(file)
		lines.Buffer(make([]byte, 256<<10), maxSampleBytes)
		line := 1
		for ; lines.Scan(); line++ {
			if len(bytes.TrimSpace(lines.Bytes())) == 0 {
				continue
			}
			sample, cancelled, err := parseSampleTime(lines.Bytes())
			if err != nil {
				yield(sampleTime{}, fmt.Errorf("%s:%d: %w", file.Name(), line, err))
				return
			}
			if !cancelled && sample.Phase != results.Carried && !yield(sample, nil) {
				return
			}
		}
		if err := lines.Err(); err != nil {
			yield(sampleTime{}, fmt.Errorf("%s:%d: %w", file.Name(), line, err))
		}
	}
}

func parseSampleTime(line []byte) (sample sampleTime, cancelled bool, err error) {
	// The gaps are most of a line, and its end. Quotes inside a string are escaped, so no text matches.
	if at := bytes.Index(line, []byte(`,"gaps_us":[`)); at > 0 && bytes.IndexByte(line[at:], ']') == len(line)-at-2 {
		line = append(line[:at], '}')
	}
	err = jsonparser.ObjectEach(line, func(key, value []byte, _ jsonparser.ValueType, _ int) (err error) {
		switch string(key) {
		case "phase":
			for _, phase := range [...]results.Phase{results.Measured, results.WarmUp, results.CoolDown, results.Carried} {
				if string(value) == string(phase) {
					sample.Phase = phase
				}
			}
		case "start":
			sample.Start, err = jsonparser.ParseFloat(value)
		case "latency":
			sample.Latency, err = jsonparser.ParseFloat(value)
		case "error":
			sample.Failed, cancelled = len(value) > 0, string(value) == string(results.ClassCancelled) || string(value) == string(results.ClassHungUp)
		}
		return err
	})
	return sample, cancelled, err
}
