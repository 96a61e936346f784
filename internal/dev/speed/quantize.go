package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// timePeer leaves out the imports, which a long job would not notice.
const timePeer = `
import os, sys, time
from importlib.metadata import version
from llmcompressor import model_free_ptq
started = time.monotonic()
model_free_ptq(sys.argv[1], "out", scheme="FP8_DYNAMIC", ignore=["lm_head"], max_workers=os.cpu_count(), device="cpu")
os.sync()
open("result", "w").write(f"{time.monotonic() - started} {version('llmcompressor')}")
`

// expertsScenario quantizes in a run, and then serves a simulator in place of the result.
const expertsScenario = `
name: experts
model: %q
quantize: {mode: int4}
deploy: {target: local, engine: command, command: [%q, sim, --port, "{port}", --model, "{model_name}", --ttft, 100ms, --itl, 1ms]}
stress: {skip: true}
sweep: {skip: true}
`

var compressedModes = []string{"fp8", "fp8-block", "int8", "int4"}

func measureQuantize(ctx context.Context, r *rig) error {
	return errors.Join(r.quantizeLargeTensors(ctx), r.quantizeManyTensors(ctx))
}

func (r *rig) quantizeManyTensors(ctx context.Context) error {
	folder := filepath.Join(r.scratch, "experts")
	if err := os.Mkdir(folder, 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	source, scenario := filepath.Join(folder, "model"), filepath.Join(folder, "scenario.yaml")
	if _, err := writeCheckpoint(source, manyTensors/tensorsALayer, expertLayer); err != nil {
		return err
	}
	if err := os.WriteFile(scenario, fmt.Appendf(nil, expertsScenario, source, r.bench), 0o644); err != nil {
		return err
	}
	r.printf("\nPeak memory while quantizing a model of %d tensors", manyTensors)
	measure := func(name string, args ...string) error {
		p, took, err := r.runAndSync(ctx, append([]string{"env", "BENCH_CACHE=" + folder, r.bench}, args...)...)
		if err != nil {
			return err
		}
		r.judge(name, fmt.Sprintf("%.0f MB, %.0f s", p.peakMegabytes(), took.Seconds()), "under 256 MB", p.peakMegabytes() < 256)
		return nil
	}
	for _, mode := range compressedModes {
		if err := measure(mode, "quantize", source, "--mode", mode, "--out", "out"); err != nil {
			return err
		}
	}
	// This comes last, since it fills the cache.
	return measure("int4 in bench run", "run", scenario)
}

func (r *rig) quantizeLargeTensors(ctx context.Context) error {
	const rounds = 5
	source := filepath.Join(r.scratch, "model")
	size, err := writeCheckpoint(source, 2, mistralLayer)
	if err != nil {
		return err
	}
	defer os.RemoveAll(source)
	r.printf("\nQuantizing %.1f GB of Mistral-Small-24B's layers, with the sync; medians of %d rounds", float64(size)/1e9, rounds)
	names := append([]string{"cp -r"}, compressedModes...)
	seconds, peak := map[string][]float64{}, 0.0
	for range rounds {
		for _, name := range names {
			command := []string{"env", "BENCH_CACHE=" + r.scratch, r.bench, "quantize", source, "--mode", name, "--out", "out"}
			if name == names[0] {
				command = []string{"cp", "-r", source, "out"}
			}
			p, took, err := r.runAndSync(ctx, command...)
			if err != nil {
				return err
			}
			seconds[name], peak = append(seconds[name], took.Seconds()), max(peak, p.peakMegabytes())
		}
	}
	copied := median(seconds[names[0]])
	r.figure(names[0], fmt.Sprintf("%.2f s (%.2f to %.2f)", copied, slices.Min(seconds[names[0]]), slices.Max(seconds[names[0]])))
	for _, mode := range names[1:] {
		took, target := median(seconds[mode]), 1.2
		if mode == "fp8" {
			target = 0.8
		}
		r.judge(mode, fmt.Sprintf("%.2f s, %.2f x cp", took, took/copied), fmt.Sprintf("at most %g x", target), took <= target*copied)
	}
	r.judge("peak memory", fmt.Sprintf("%.0f MB", peak), "under 256 MB", peak < 256)
	return r.compareWithCompressor(ctx, source, median(seconds["fp8"]))
}

// runAndSync times a program until its output is on the disk, and then removes that output.
func (r *rig) runAndSync(ctx context.Context, command ...string) (*process, time.Duration, error) {
	syscall.Sync()
	p, err := r.start(ctx, "", command...)
	if err != nil {
		return nil, 0, err
	}
	defer os.RemoveAll(filepath.Join(p.cmd.Dir, "out"))
	err = p.wait()
	syscall.Sync()
	return p, time.Since(p.started), err
}

func (r *rig) compareWithCompressor(ctx context.Context, source string, ours float64) error {
	python, err := exec.LookPath(os.Getenv("BENCH_PYTHON"))
	if err != nil {
		r.figure("llm-compressor", "skipped: set BENCH_PYTHON to a Python that has it")
		return nil //nolint:nilerr // a peer that is not installed is skipped
	}
	python, _ = filepath.Abs(python)
	p, _, err := r.runAndSync(ctx, python, "-c", timePeer, source)
	if err != nil {
		return err
	}
	text, version, _ := strings.Cut(string(p.file("result")), " ")
	theirs, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return err
	}
	r.figure("llm-compressor "+version, fmt.Sprintf("%.1f s, %.0f MB", theirs, p.peakMegabytes()))
	r.judge("fp8 against it", fmt.Sprintf("%.1f x faster", theirs/ours), "at least 8 x", theirs >= 8*ours)
	return nil
}
