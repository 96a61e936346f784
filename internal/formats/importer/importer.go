// Package importer owns the reading of other tools' results into runs: Chaiverse submission
// pages and the files of vllm bench serve, SGLang, guidellm, aiperf, llmperf and inference-perf.
// It converts their metrics to our definitions, and leaves null what they did not measure.
package importer

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/results"
)

const (
	maxFileBytes = 1 << 30
	maxPageBytes = 16 << 20
	// maxParts bounds a file's benchmarks, and a page's stages and stress attempts.
	maxParts = 1000

	understood = "bench import reads a Chaiverse submission page as text, the results of vllm bench serve or SGLang's benchmark, " +
		"guidellm's benchmarks.json, aiperf's profile_export_aiperf.json, llmperf's summary, and inference-perf's stage_N_lifecycle_metrics.json"
)

// draft is a run that is not yet stored.
type draft struct {
	record results.Record
	series map[string][]results.Sample
	notes  []string
}

func (d *draft) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(d.notes, text) {
		d.notes = append(d.notes, text)
	}
}

// contents is what the files held.
type contents struct {
	pages        []*draft
	measurements []*measurement
	requestLogs  []*requestLog
}

// Import stores the files' results as new runs under parent, each with its answer at a mean
// latency of limit seconds. After an error no run is left.
func Import(parent string, limit float64, paths ...string) ([]*results.Run, error) {
	var all contents
	keys := secret.OwnKeys()
	var seen [][sha256.Size]byte
	for _, path := range withoutOtherReports(paths) {
		data, err := textfile.Read(path, maxFileBytes)
		if err != nil {
			return nil, fmt.Errorf("%w\n%s", err, understood)
		}
		if digest := sha256.Sum256(data); !slices.Contains(seen, digest) {
			keys = append(keys, secret.Keys(keysIn(data)...)...)
			if seen, err = append(seen, digest), all.read(path, data); err != nil {
				return nil, refuse(path, err)
			}
		}
	}
	if err := all.joinRequestLogs(); err != nil {
		return nil, err
	}
	var runs []*results.Run
	secrets := secret.NewSet(keys...)
	for _, d := range append(all.pages, sweeps(all.measurements)...) {
		d.hide(secrets)
		d.conclude(limit)
		run, err := d.claim(parent)
		if run != nil {
			runs = append(runs, run)
		}
		if err == nil {
			err = d.store(run)
		}
		if err != nil {
			for _, made := range runs {
				err = errors.Join(err, os.RemoveAll(made.Dir))
			}
			return nil, err
		}
	}
	return runs, nil
}

func (c *contents) read(path string, data []byte) error {
	switch start := bytes.TrimSpace(data); {
	case len(start) == 0:
		return errors.New("is empty")
	case start[0] == '{' || start[0] == '[' && bytes.HasPrefix(bytes.TrimSpace(start[1:]), []byte("{")):
		return c.readJSON(path, data)
	case len(data) > maxPageBytes:
		return errors.New("is not JSON, and is larger than a page's limit of 16 MiB")
	case !pageMark.Match(bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))):
		return errUnknown
	}
	page, err := readPage(string(data))
	if err != nil {
		return err
	}
	page.record.Imported.File, c.pages = filepath.Base(path), append(c.pages, page)
	return nil
}

func (d *draft) conclude(limit float64) {
	r := &d.record
	if len(r.Points()) > 0 {
		r.SLO = &results.SLO{Limit: limit}
	}
	settings, _ := json.Marshal([]any{r.GenerationParams, r.Formatter, r.Workload}) // they came from JSON
	r.Environment.WorkloadHash = fmt.Sprintf("%.6x", sha256.Sum256(settings))
	r.Derive()
	switch {
	case r.Status == results.Failed, len(r.Stress) > 0 && !r.Stress[len(r.Stress)-1].Passed && r.Status != results.Pending,
		slices.ContainsFunc(r.Points(), func(p results.Point) bool { return !p.Valid }):
		r.Outcome = results.OutcomeModelFailed
	case r.Status != results.Pending:
		r.Outcome = results.OutcomePassed
	}
}

var folderName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,99}$`)

// claim makes the run's folder: under a page's own id if that is free, and else as the model's next version.
func (d *draft) claim(parent string) (*results.Run, error) {
	if id := d.record.SubmissionID; folderName.MatchString(id) {
		run := &results.Run{Dir: filepath.Join(parent, id), Record: d.record}
		if err := os.MkdirAll(parent, 0o755); err != nil {
			return nil, fmt.Errorf("cannot make the folder for runs: %w", err)
		} else if err := os.Mkdir(run.Dir, 0o755); err == nil {
			return run, nil
		} else if !errors.Is(err, fs.ErrExist) {
			return nil, fmt.Errorf("cannot make the run's folder: %w", err)
		}
		d.warn("The folder %s was taken, so this import is the model's next version.", id)
	}
	return runfile.Create(parent, d.record)
}

func (d *draft) store(run *results.Run) error {
	for name, samples := range d.series {
		if err := storeSeries(run, name, samples); err != nil {
			return err
		}
	}
	run.Record.SetWarnings(d.notes)
	return runfile.Save(run)
}

func storeSeries(run *results.Run, name string, samples []results.Sample) error {
	file, err := runfile.NewSeries(run, name)
	if err != nil {
		return err
	}
	defer file.Close()
	for i := range samples {
		if err := file.Write(&samples[i]); err != nil {
			return err
		}
	}
	return file.Commit()
}
