package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/quantize"
	"github.com/servebench/servebench/results"
)

func realGGUF(t *testing.T) string {
	models, err := hub.FromEnvironment()
	if err != nil {
		t.Fatal(err)
	}
	source, err := models.Resolve(t.Context(), testbed.RealModel, "")
	if err != nil {
		testbed.Missing(t, testbed.RealModel, "connect to the Hugging Face Hub: "+err.Error())
	}
	if err := source.Fetch(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	weights, err := quantize.Cached(t.Context(), quantize.Job{Source: source.Dir, SourceID: testbed.RealModel + "@" + source.Commit, Mode: "q8_0"})
	if err != nil {
		t.Fatal(err)
	}
	return weights.Path
}

// The run is stopped by what it has recorded, and every bound is a reading of the clock, so the machine's speed decides nothing.
func TestRealServersRestartIsMeasured(t *testing.T) {
	const gap, downtime = 250 * time.Millisecond, 3 * time.Second
	testbed.LlamaServer(t)
	server, dir := testbed.StartLlama(t, realGGUF(t), "-c", "512", "-np", "4"), t.TempDir()
	var log bytes.Buffer
	bench := exec.CommandContext(t.Context(), "bench", "sweep", "--url", server.URL, "--phases", "4/s:10m", "--arrival", "constant", "--slice", "1s", "--warmup", "0s",
		"--input-tokens", "8", "--output-tokens", "2", "--slo", "100s", "--out", dir)
	bench.Stderr = &log
	if err := bench.Start(); err != nil {
		t.Fatal(err)
	}
	running, ended := context.WithCancel(t.Context())
	go func() {
		_ = bench.Wait()
		ended()
	}()
	stop := func() {
		_ = bench.Process.Signal(os.Interrupt)
		<-running.Done()
	}
	defer stop()
	var record results.Record
	await := func(what string, holds func() bool) {
		eventually(func() bool {
			if folders, _ := filepath.Glob(dir + "/*_v1"); len(folders) > 0 {
				if run, err := results.Open(folders[0]); err == nil {
					record = run.Record
				}
			}
			return holds() || running.Err() != nil
		})
		if !holds() {
			stop()
			t.Fatalf("the record has no %s:\n%s", what, &log)
		}
	}

	await("slice", func() bool { return len(record.Slices) > 0 })
	alive := time.Now()
	server.Kill()
	dead := time.Now()
	time.Sleep(downtime)
	restarted := time.Now()
	server.Start(t)
	healthy := time.Now()
	await("slices after the restart", func() bool { return float64(len(record.Slices)) > healthy.Sub(record.SlicesFrom).Seconds()+2 })
	stop()
	await("point", func() bool { return record.Overall != nil })

	// A loaded machine may also stall the server.
	outages := slices.DeleteFunc(record.Outages, func(o results.Outage) bool { return o.Failed == 0 })
	if len(outages) != 1 || outages[0].Ongoing || outages[0].RecoverySeconds == nil {
		t.Fatalf("the outages are %+v:\n%s", outages, &log)
	}
	outage, window := outages[0], record.Overall.Windows[0]
	// bench learns of a change from its next request, however late this machine sends that.
	delay := 2*gap.Seconds() + window.LongestLag + window.LongestStall
	between := func(what string, got float64, earliest, latest time.Time) {
		low, high := earliest.Sub(record.SlicesFrom).Seconds(), latest.Sub(record.SlicesFrom).Seconds()
		if t.Logf("%s at %.3f s, and by the clock from %.3f to %.3f s", what, got, low, high); got < low-window.LongestLag || got > high+delay {
			t.Errorf("that is off by more than %.3f s", delay)
		}
	}
	between("the outage began", outage.Start, alive, dead)
	between("it ended", outage.End(), restarted, healthy)
	between("the limits held again", outage.End()+*outage.RecoverySeconds, restarted, healthy)
	if least := int(downtime/gap) - int(delay/gap.Seconds()); outage.Failed < least || outage.Failed > record.Overall.Failed {
		t.Errorf("%d requests failed in it and %d in all, of at least %d", outage.Failed, record.Overall.Failed, least)
	}
}
