package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/target/local"
	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/quantize"
	"github.com/servebench/servebench/results"
)

const worstLayers = 5

// checkWeights needs no network.
func (j *job) checkWeights() error {
	mode, engine := j.scenario.Quantize.Mode, j.scenario.Deploy.Engine
	if deploy.NeedsGGUF(engine) && quantize.FormatOf(mode) == quantize.CompressedTensors {
		return failure.Input("engine %s loads only GGUF files, and mode %s writes none; set quantize.mode to q8_0, or change deploy.engine", engine, mode)
	}
	return cmp.Or(checkModelName(j.scenario.Model), j.openStores())
}

func (j *job) conversion() quantize.Job {
	settings := j.scenario.Quantize
	conversion := quantize.Job{Source: j.model.path, SourceID: j.model.sourceID, Mode: settings.Mode, Dir: j.workDir}
	// Variants often share these while they differ in mode.
	if quantize.FormatOf(settings.Mode) == quantize.CompressedTensors || j.alone != nil {
		conversion.Ignore = settings.Ignore
	}
	if settings.Mode == "command" || j.alone != nil {
		conversion.Command, conversion.CommandDigest = settings.Command, quantize.DigestCommand(settings.Command, j.workDir)
	}
	return conversion
}

// planConversion needs only the small files, so a hopeless model costs no download.
func (j *job) planConversion() error {
	conversion, engine := j.conversion(), j.scenario.Deploy.Engine
	if j.model.conversion = conversion; j.model.unread {
		return nil
	}
	ready, isGGUF, err := readyAs(j.model.path, conversion.Mode)
	if err != nil {
		return err
	}
	if ready != "" && j.alone == nil {
		j.model.ready, conversion = ready, quantize.Job{Source: conversion.Source, SourceID: conversion.SourceID, Mode: "none"}
	}
	j.model.conversion = conversion
	if conversion.Mode == "none" && !isGGUF && deploy.NeedsGGUF(engine) {
		return failure.Input("engine %s loads only GGUF files; name a GGUF model, or an unquantized one with quantize.mode q8_0 or f16", engine)
	}
	if _, cached := quantize.Lookup(conversion); cached {
		return nil
	}
	return quantize.Check(conversion)
}

// readyAs names the form of a source that the mode cannot take further; "" if it can.
func readyAs(source, mode string) (ready string, isGGUF bool, err error) {
	gguf, err := checkpoint.FindGGUF(source)
	if err != nil {
		return "", false, err
	}
	if gguf == "" {
		config, err := checkpoint.ReadConfig(source)
		return config.Quantization, false, err
	}
	info, err := checkpoint.Inspect(gguf)
	rounds := quantize.FormatOf(mode) == quantize.GGUF && !quantize.IsFullPrecision(mode) || mode == "command"
	if rounds && quantize.IsFullPrecision(info.Quantization) {
		return "", true, err
	}
	return cmp.Or(info.Quantization, "gguf"), true, err
}

func (j *job) quantize(ctx context.Context) (err error) {
	if err := j.skipWithoutWeights(); err != nil {
		return err
	}
	from := ""
	if !j.weightsStayAway() {
		j.holds = append(j.holds, quantize.Hold(j.model.path))
		if from, err = j.convert(ctx); err != nil {
			return err
		}
		j.model.path = j.model.result.Path
		j.holds = append(j.holds, quantize.Hold(j.model.path))
	}
	if err := cmp.Or(j.describeModel(), j.recordWeights()); err != nil {
		return err
	}
	mode, ready, receipt := j.scenario.Quantize.Mode, j.model.ready, j.model.result.Receipt
	if j.record.Setup.Quantization = cmp.Or(ready, mode); ready != "" && mode != "none" && !strings.EqualFold(mode, ready) {
		j.note("The model is already %s and was served as it is, not as %s. Set quantize.mode to none, or name its source.", ready, mode)
	}
	switch {
	case j.convertsInJob():
		return j.quantizeInJob(ctx)
	case ready != "":
		return skip("the model is already " + ready)
	case mode == "none":
		return skip("quantize.mode is none")
	case from != "":
		return skip("the " + mode + " weights are in " + from)
	}
	j.log.Info(fmt.Sprintf("quantize: %s to %s of %s", humanize.Bytes(uint64(receipt.SourceBytes)), humanize.Bytes(uint64(receipt.Bytes)), mode))
	return nil
}

func (j *job) releaseWeights() {
	for _, release := range j.holds {
		release()
	}
}

// convert sets the model's result, and says where it came from if it had been made before.
func (j *job) convert(ctx context.Context) (from string, err error) {
	conversion := j.model.conversion
	conversion.Progress = j.byteProgress()
	if _, cached := quantize.Lookup(conversion); !cached {
		if from, err = j.restorePublished(ctx); err == nil && from == "" {
			err = j.fetchWeights(ctx)
		}
		if err != nil {
			return "", err
		}
	}
	log := j.secrets.Writer(j.outsideLog())
	conversion.Log = log
	if j.alone != nil && j.alone.out != "" {
		j.model.result, err = quantize.Into(ctx, conversion, j.alone.out)
	} else {
		j.model.result, err = quantize.Cached(ctx, conversion)
	}
	if j.model.result.Reused {
		from = cmp.Or(from, "the cache")
	}
	return from, errors.Join(err, log.Flush())
}

// outsideLog takes the output of an outside quantizer.
func (j *job) outsideLog() io.Writer {
	if j.alone != nil {
		return j.alone.log
	}
	return appender(j.path(quantizeLogFile))
}

func (j *job) recordWeights() error {
	receipt := j.model.result.Receipt
	key, err := j.model.conversion.Key()
	j.record.Weights = &results.Weights{Key: key, SourceBytes: receipt.SourceBytes, Bytes: receipt.Bytes, WorstLayers: map[string]float64{}}
	for _, layer := range receipt.Worst(worstLayers) {
		j.record.Weights.WorstLayers[layer.Name] = layer.Error
	}
	j.noteAll(receipt.Warnings)
	return err
}
