package weights

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/quantize"
)

func (s *Supply) conversion(path, sourceID string) quantize.Job {
	settings := s.Quantize
	conversion := quantize.Job{Source: path, SourceID: sourceID, Mode: settings.Mode, Dir: s.WorkDir}
	// Variants often share these while they differ in mode.
	if quantize.FormatOf(settings.Mode) == quantize.CompressedTensors || s.Standalone {
		conversion.Ignore = settings.Ignore
	}
	if settings.Mode == "command" || s.Standalone {
		conversion.Command = settings.Command
		conversion.CommandDigest = quantize.DigestCommand(settings.Command, s.WorkDir)
	}
	return conversion
}

// checkConversion needs only the small files, so a model that cannot be served costs no download.
func (s *Supply) checkConversion(model Model) (Model, error) {
	ready, isGGUF, err := readyAs(model.Path, model.Conversion.Mode)
	if err != nil {
		return model, err
	}
	if ready != "" && !s.Standalone {
		model.Ready = ready
		model.Conversion = quantize.Job{Source: model.Conversion.Source, SourceID: model.Conversion.SourceID, Mode: "none"}
	}
	if model.Conversion.Mode == "none" && !isGGUF && engine.Named(s.Engine).NeedsGGUF {
		return model, failure.Input("engine %s loads only GGUF files; name a GGUF model, or an unquantized one with quantize.mode q8_0 or f16", s.Engine)
	}
	if _, cached := quantize.Lookup(model.Conversion); cached {
		return model, nil
	}
	return model, quantize.Check(model.Conversion)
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

// Convert returns the model as it will be served, also with a failure.Skip that says why there was no work.
// log takes an outside quantizer's output.
func (s *Supply) Convert(ctx context.Context, model Model, log io.Writer) (_ Model, err error) {
	hidden := s.Progress.Secrets().Writer(log)
	from := ""
	if !s.StaysAway {
		model, from, err = s.convertHere(ctx, model, hidden)
	} else if s.ConvertElsewhere != nil {
		model, from, err = s.convertElsewhere(ctx, model, hidden)
	}
	if err = errors.Join(err, hidden.Flush()); err != nil {
		return model, err
	}
	if model.Served, err = s.describe(model); err != nil {
		return model, err
	}
	mode, receipt := s.Quantize.Mode, model.Result.Receipt
	s.Progress.NoteAll(receipt.Warnings)
	if model.Ready != "" && mode != "none" && !strings.EqualFold(mode, model.Ready) {
		s.Progress.Note("The model is already %s and was served as it is, not as %s. Set quantize.mode to none, or name its source.", model.Ready, mode)
	}
	switch {
	case model.publishedElsewhere:
		return model, nil
	case s.ConvertElsewhere != nil:
		return model, failure.Skip("the weights are in " + from)
	case model.Ready != "":
		return model, failure.Skip("the model is already " + model.Ready)
	case mode == "none":
		return model, failure.Skip("quantize.mode is none")
	case from != "":
		return model, failure.Skip("the " + mode + " weights are in " + from)
	}
	s.Progress.Log.Info(fmt.Sprintf("quantize: %s to %s of %s", humanize.Bytes(uint64(receipt.SourceBytes)), humanize.Bytes(uint64(receipt.Bytes)), mode))
	return model, nil
}

// convertHere also says where the result came from, if it had been made before.
func (s *Supply) convertHere(ctx context.Context, model Model, log io.Writer) (_ Model, from string, err error) {
	s.holds = append(s.holds, quantize.Hold(model.Path))
	conversion := model.Conversion
	conversion.Progress, conversion.Log = s.Progress.Bytes(), log
	if _, cached := quantize.Lookup(conversion); !cached {
		from, err = s.restorePublished(ctx, model)
		if err == nil && from == "" && model.download != nil {
			err = model.download(ctx)
		}
		if err != nil {
			return model, "", err
		}
	}
	if s.Out != "" {
		model.Result, err = quantize.Into(ctx, conversion, s.Out)
	} else {
		model.Result, err = quantize.Cached(ctx, conversion)
	}
	if err != nil {
		return model, "", err
	}
	if model.Result.Reused {
		from = cmp.Or(from, "the cache")
	}
	model.Path = model.Result.Path
	s.holds = append(s.holds, quantize.Hold(model.Path))
	return model, from, nil
}

// describe reads the served weights, since the source's may never have been downloaded.
func (s *Supply) describe(model Model) (_ *checkpoint.Info, err error) {
	var info checkpoint.Info
	if !s.StaysAway {
		if info, err = checkpoint.Inspect(model.Path); err != nil {
			return nil, err
		}
	}
	if source, err := checkpoint.ReadConfig(model.Conversion.Source); err == nil {
		info.Architecture = source.Architecture
	}
	return &info, nil
}
