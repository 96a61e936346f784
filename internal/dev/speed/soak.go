package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"

	"github.com/servebench/servebench/results"
)

// soakFaults end one request in 25 badly, in each way that could strand a connection or a goroutine.
const soakFaults = `--fault error=0.01 --fault 429=0.005 --fault reset=0.01 --fault stream-error=0.005 --fault early-end=0.005
	--fault hang=0.0025 --fault stall=0.0025`

// soakScenario is what bench sweep builds, and the cards' readings, for which that has no flag.
const soakScenario = `
model: simulated
deploy: {target: attach, url: "%[1]s", dcgm_url: "%[1]s/dcgm/metrics#all"}
generation_params: {max_input_tokens: 128, max_output_tokens: 16}
stress: {skip: true}
sweep: {batch_sizes: [32, 33], duration: %[2]s, timeout: 5s, max_failure_rate: 0.1}
`

// heapSlack is the megabytes that a point's lists take while they fill. It is the same however long the soak is.
const heapSlack = 1.5

// vitals are bench's at one heartbeat. The first three are from its log, the others from /proc.
type vitals struct {
	Time                  time.Time
	Goroutines            float64
	Heap                  float64 `json:"heap_bytes"`
	resident, descriptors float64
}

// soak sweeps two like points, so that what one request leaves shows within a point, and what a point leaves between them.
func soak(ctx context.Context, r *rig) error {
	sim, err := r.start(ctx, "", append([]string{r.bench}, words("sim --port 0 --gpu h100 --model-size 7B %s", soakFaults)...)...)
	if err != nil {
		return err
	}
	defer sim.stop()
	url, err := sim.firstLine()
	if err != nil {
		return err
	}
	scenario := filepath.Join(r.scratch, "soak.yaml")
	if err := os.WriteFile(scenario, fmt.Appendf(nil, soakScenario, url, r.soak/2), 0o644); err != nil {
		return err
	}
	sweep, err := r.start(ctx, "", r.bench, "run", "--json", scenario)
	if err != nil {
		return err
	}
	defer sweep.stop()
	r.printf("\n%8s %12s %12s %11s %12s", "time", "resident MB", "live heap MB", "goroutines", "descriptors")
	var beats []vitals
	for sweep.runFor(time.Second) == nil {
		if v := sweep.vitals(); v.resident > 0 && v.Heap > 0 && (len(beats) == 0 || v.Time.After(beats[len(beats)-1].Time)) {
			beats = append(beats, v)
			r.printf("%8s %12.1f %12.1f %11.0f %12.0f", v.Time.Sub(sweep.started).Round(time.Second), v.resident/1e6, v.Heap/1e6, v.Goroutines, v.descriptors)
		}
	}
	var records []results.Record
	if err := sweep.wait(); err != nil {
		return err
	} else if err := json.Unmarshal(sweep.file(stdoutFile), &records); err != nil {
		return err
	}
	state := sweep.cmd.ProcessState
	r.figure("share of a core", fmt.Sprintf("%.2f", (state.UserTime()+state.SystemTime()).Seconds()/time.Since(sweep.started).Seconds()))
	return r.judgeSoak(records[0].Latencies, beats)
}

// vitals are those of the latest heartbeat, if there has been one.
func (p *process) vitals() (v vitals) {
	logs, _ := filepath.Glob(filepath.Join(p.cmd.Dir, "runs", "*", "log.jsonl"))
	for _, path := range logs {
		log, _ := os.ReadFile(path)
		for line := range bytes.Lines(log) {
			if bytes.Contains(line, []byte(`"heap_bytes"`)) {
				_ = json.Unmarshal(line, &v) // a line being written is read the next time
			}
		}
	}
	if proc, err := procfs.NewProc(p.cmd.Process.Pid); err == nil {
		stat, _ := proc.Stat()
		open, _ := proc.FileDescriptorsLen()
		v.resident, v.descriptors = float64(stat.ResidentMemory()), float64(open)
	}
	return v
}

func (s *sheet) judgeSoak(points []results.Point, beats []vitals) error {
	var medians []vitals
	for _, point := range points {
		window := point.Windows[0]
		var heap, resident, goroutines, descriptors []float64
		for _, v := range beats {
			if at := v.Time.Sub(window.Origin).Seconds(); at > window.Open && at < window.Close {
				heap = append(heap, v.Heap/1e6)
				resident, goroutines, descriptors = append(resident, v.resident), append(goroutines, v.Goroutines), append(descriptors, v.descriptors)
			}
		}
		if len(heap) < 2 {
			return errors.New("a point had fewer than two heartbeats; soak for at least 3m")
		}
		s.figure(point.Label(), fmt.Sprintf("%d requests, %d failed", point.Requests, point.Failed))
		third := max(len(heap)/3, 1)
		early, late := median(heap[:third]), median(heap[len(heap)-third:])
		s.judge("its live heap MB", fmt.Sprintf("%.1f, then %.1f", early, late), fmt.Sprintf("at most %g more", heapSlack), late <= early+heapSlack)
		medians = append(medians, vitals{Goroutines: median(goroutines), resident: median(resident) / 1e6, descriptors: median(descriptors)})
	}
	first, last := medians[0], medians[len(medians)-1]
	flat := func(name string, before, after float64) {
		s.judge(name, fmt.Sprintf("%.0f, then %.0f", before, after), "at most 1.15 x", after <= 1.15*before)
	}
	flat("resident MB", first.resident, last.resident)
	flat("goroutines", first.Goroutines, last.Goroutines)
	flat("descriptors", first.descriptors, last.descriptors)
	return nil
}
