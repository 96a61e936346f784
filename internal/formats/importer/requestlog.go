package importer

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/results"
)

// requestLog is a file of requests that belongs to a summary: aiperf's or llmperf's.
type requestLog struct {
	path, tool string
	// origin is the time from which the samples count, if they have starts.
	origin  int64
	samples []results.Sample
	joined  bool
}

// logFormats say how each tool names its summary and its requests, and how to read one of those.
var logFormats = map[string]struct {
	summaryEnd, logEnd string
	add                func(*requestLog, []byte) error
}{
	toolAiperf:  {"_aiperf", ".jsonl", (*requestLog).addAiperf},
	toolLLMPerf: {"_summary", "_individual_responses.json", (*requestLog).addLLMPerf},
}

// join gives the summary these requests, if they are its own.
func (l *requestLog) join(m *measurement) bool {
	if l.joined || l.tool != m.tool {
		return false
	}
	requests := m.tally(l.samples)
	if ours, theirs := requests.LatencyMean, m.point.LatencyMean; !m.summarises(&requests) || ours != nil && theirs != nil && !agree(*ours, *theirs) {
		return false
	}
	if l.joined, m.samples = true, l.samples; l.origin > 0 {
		m.began = time.Unix(0, l.origin).Add(time.Duration(m.spanSamples() * 1e9))
	}
	return true
}

// joinRequestLogs finds each summary's requests among the given files, or else beside it.
func (c *contents) joinRequestLogs() error {
	for _, m := range c.measurements {
		if _, hasLog := logFormats[m.tool]; hasLog && !slices.ContainsFunc(c.requestLogs, func(l *requestLog) bool { return l.join(m) }) {
			joinNeighbour(m)
		}
	}
	for _, log := range c.requestLogs {
		if !log.joined {
			summary := map[string]string{toolAiperf: "profile_export_aiperf.json", toolLLMPerf: "_summary.json"}[log.tool]
			return refuse(log.path, errors.New("holds "+log.tool+"'s requests but not their load; give the same run's "+summary+" with it"))
		}
	}
	return nil
}

func joinNeighbour(m *measurement) {
	format, stem := logFormats[m.tool], strings.TrimSuffix(m.path, ".gz")
	log := &requestLog{path: strings.TrimSuffix(strings.TrimSuffix(stem, filepath.Ext(stem)), format.summaryEnd) + format.logEnd}
	if _, err := os.Stat(log.path); err != nil {
		log.path += ".gz"
	}
	if info, err := os.Stat(log.path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return
	}
	data, err := textfile.Read(log.path, maxFileBytes)
	if err != nil || eachObject(data, func(object []byte) error { return format.add(log, object) }) != nil || len(log.samples) == 0 || !log.join(m) {
		m.note("At %s the list of requests beside the summary is damaged or of another run, so only the summary is imported.", m.point.Label())
	}
}
