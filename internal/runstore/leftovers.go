package runstore

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/results"
)

// pendingFile is renameio's name for a file that is not whole yet: a dot, the final name and a long random number.
var pendingFile = regexp.MustCompile(`^\..+\.(jsonl?|yaml|html|png|svg)\d{10,}$`)

// loadSeries matches the files of a stress attempt or a window, and captures the series' name.
var loadSeries = regexp.MustCompile(`^((?:stress-|batch-|rate-|trace|phases).*?)(\.readings|\.replies|\.timeline|\.ticks)?\.jsonl(\.cut)?(\.partial)?$`)

// clearLeftovers removes the half-written copies that a kill or a full disk left. The caller holds the run's lock.
// What cannot be removed does no harm, so there is no error.
func clearLeftovers(dir string) {
	for _, folder := range []string{dir, filepath.Join(dir, SamplesFolder)} {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if pendingFile.MatchString(entry.Name()) {
				_ = os.Remove(filepath.Join(folder, entry.Name()))
			}
		}
	}
}

// dropCutLine keeps the next line of a file from being joined to one that a kill cut, and lost with it.
func dropCutLine(path string) {
	if lines, err := os.ReadFile(path); err == nil {
		if whole := bytes.LastIndexByte(lines, '\n') + 1; whole < len(lines) {
			_ = os.Truncate(path, int64(whole))
		}
	}
}

// SetAside moves the samples that the record does not use out of the way of those that a resumed run will store.
// It returns their new folder, or "" if there were none.
func (r *Run) SetAside() (folder string, err error) {
	used := map[string]bool{}
	for _, attempt := range r.Record.Stress {
		used[attempt.Series] = true
	}
	for _, point := range r.Record.Points() {
		for _, window := range point.Windows {
			used[window.Series] = true
		}
	}
	aside := filepath.Join(setAsideFolder, time.Now().UTC().Format("20060102T150405.000"))
	if folder, err = r.setTimelineAside(aside); err != nil {
		return "", err
	}
	entries, _ := os.ReadDir(filepath.Join(r.Dir, SamplesFolder))
	for _, entry := range entries {
		name := loadSeries.FindStringSubmatch(entry.Name())
		if name == nil || used[name[1]] && !strings.HasSuffix(name[0], runpath.PartialSuffix) {
			continue
		}
		folder = aside
		to := filepath.Join(r.Dir, folder, strings.TrimSuffix(entry.Name(), runpath.PartialSuffix))
		if err := cmp.Or(os.MkdirAll(filepath.Dir(to), 0o755), os.Rename(filepath.Join(r.Dir, SamplesFolder, entry.Name()), to)); err != nil {
			return "", fmt.Errorf("cannot set the earlier samples aside: %w", err)
		}
		dropCutLine(to)
	}
	return folder, nil
}

// setTimelineAside keeps a copy of the slices, and takes out those of the windows that it no longer has.
func (r *Run) setTimelineAside(aside string) (folder string, err error) {
	record := &r.Record
	belongs := func(start float64) bool {
		moment := record.SlicesFrom.Add(time.Duration((start + 0.01) * float64(time.Second)))
		return slices.ContainsFunc(record.Points(), func(p results.Point) bool {
			return slices.ContainsFunc(p.Windows, func(w results.Window) bool { return w.Covers(moment) })
		})
	}
	kept := slices.DeleteFunc(slices.Clone(record.Slices), func(slice results.Point) bool { return !belongs(*slice.Start) })
	if len(kept) == len(record.Slices) {
		return "", nil
	}
	earlier, err := json.MarshalIndent(record.OverTime, "", "  ")
	if err == nil {
		err = r.WriteFile(filepath.Join(aside, "timeline.json"), earlier)
	}
	if err != nil {
		return "", fmt.Errorf("cannot set the earlier slices aside: %w", err)
	}
	record.Slices, record.Outages = kept, slices.DeleteFunc(record.Outages, func(o results.Outage) bool { return !belongs(o.Start) })
	if len(kept) == 0 {
		record.OverTime = results.OverTime{}
	}
	return aside, nil
}

// DropPoints takes points out of the record, and leaves their samples.
func (r *Run) DropPoints(unwanted func(results.Point) bool) {
	r.Record.Latencies = slices.DeleteFunc(r.Record.Latencies, unwanted)
	r.Record.Rates = slices.DeleteFunc(r.Record.Rates, unwanted)
	if overall := r.Record.Overall; overall != nil && unwanted(*overall) {
		r.Record.Overall = nil
	}
}

// DiscardPoints removes every point with its samples.
func (r *Run) DiscardPoints() {
	for _, point := range r.Record.Points() {
		for _, window := range point.Windows {
			files, _ := filepath.Glob(filepath.Join(r.Path(SamplesFolder), window.Series+".*"))
			for _, file := range files {
				_ = os.Remove(file) // no record names it any more
			}
		}
	}
	r.Record.Latencies, r.Record.Rates, r.Record.OverTime = nil, nil, results.OverTime{}
}
