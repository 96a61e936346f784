package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/results"
)

const toolAiperf = "aiperf"

type aiperfSummary struct {
	Version   string `json:"aiperf_version"`
	Start     string `json:"start_time"`
	Cancelled bool   `json:"was_cancelled"`
	Config    struct {
		Models   struct{ Items []struct{ Name string } }
		Endpoint struct {
			URLs []string
			Type string
		}
		Datasets []struct {
			Prompts struct{ ISL, OSL struct{ Mean number } }
		}
		Phases []aiperfPhase
	} `json:"input_config"`

	Succeeded        aiperfMetric `json:"request_count"`
	Failed           aiperfMetric `json:"error_request_count"`
	Throughput       aiperfMetric `json:"request_throughput"`
	OutputThroughput aiperfMetric `json:"output_token_throughput"`
	Input            aiperfMetric `json:"input_sequence_length"`
	Output           aiperfMetric `json:"output_sequence_length"`
	Latency          aiperfMetric `json:"request_latency"`
	TTFT             aiperfMetric `json:"time_to_first_token"`
	TPOT             aiperfMetric `json:"inter_token_latency"`
	ITL              aiperfMetric `json:"inter_chunk_latency"`
	// These two are the server's own counts.
	PromptTokens aiperfMetric `json:"total_usage_prompt_tokens"`
	CachedTokens aiperfMetric `json:"total_usage_prompt_cache_read_tokens"`
}

type aiperfPhase struct {
	Name, Kind, Type  string
	Concurrency, Rate number
}

type aiperfMetric struct {
	Unit                    string
	Avg, P50, P90, P95, P99 number
}

func (a aiperfMetric) timing() timing {
	return timing{a.Avg.positive(ms), a.P50.positive(ms), a.P90.positive(ms), a.P95.positive(ms), a.P99.positive(ms)}
}

func readAiperf(object []byte) ([]*measurement, error) {
	var s aiperfSummary
	if err := json.Unmarshal(object, &s); err != nil {
		return nil, err
	}
	if !s.Succeeded.Avg.known && !s.Failed.Avg.known {
		return nil, errors.New("it has no request_count")
	}
	for _, metric := range []aiperfMetric{s.Latency, s.TTFT, s.TPOT, s.ITL} {
		if metric.Avg.known && metric.Unit != "ms" {
			return nil, fmt.Errorf("it gives a time in %.20q, where aiperf writes ms", metric.Unit)
		}
	}
	config, prompts := s.Config, at(s.Config.Datasets, 0).Prompts
	var models []string
	for _, model := range config.Models.Items {
		models = append(models, model.Name)
	}
	m := &measurement{
		askedInput: prompts.ISL.Mean.count(), askedOutput: prompts.OSL.Mean.count(),
		setting: setting{
			tool: toolAiperf, version: s.Version, model: strings.Join(models, ", "), url: strings.Join(config.Endpoint.URLs, ", "),
			api: apiOf(config.Endpoint.Type), unstreamed: s.Latency.Avg.known && !s.TTFT.Avg.known,
		},
		point: results.Point{
			Requests: s.Succeeded.Avg.count() + s.Failed.Avg.count(), Failed: s.Failed.Avg.count(),
			Throughput: s.Throughput.Avg.times(1), OutputTokensPerSecond: s.OutputThroughput.Avg.positive(1),
			InputTokensMean: s.Input.Avg.positive(1), OutputTokensMean: s.Output.Avg.positive(1),
			CacheHitRate: s.CachedTokens.Avg.shareOf(s.PromptTokens.Avg),
		},
	}
	m.began, _ = time.ParseInLocation("2006-01-02T15:04:05", s.Start, time.Local) // else the file's own time stands in
	m.setTimings(s.Latency.timing(), s.TTFT.timing(), s.TPOT.timing(), s.ITL.timing())
	phases := slices.DeleteFunc(config.Phases, func(p aiperfPhase) bool { return p.Kind == "warmup" || p.Name == "warmup" })
	switch phase := at(phases, 0); {
	case len(phases) != 1:
		return nil, fmt.Errorf("its input_config.phases has %d profiling phases, and a point needs one; aiperf 0.13 is the version known to work", len(phases))
	case phase.Type == "concurrency":
		m.setBatchSize(max(phase.Concurrency.count(), 1))
	case slices.Contains([]string{"poisson", "constant", "gamma"}, phase.Type) && phase.Rate.value > 0:
		if m.setRate(phase.Rate.value, phase.Type); phase.Concurrency.known {
			m.noteCap(phase.Concurrency.count())
		}
	default:
		return nil, errNoLoad
	}
	if s.Cancelled {
		m.note("aiperf was stopped early at %s. Run it to its end.", m.point.Label())
	}
	return []*measurement{m}, nil
}

// addAiperf reads a line of profile_export.jsonl.
func (l *requestLog) addAiperf(object []byte) error {
	type value struct{ Value number }
	var request struct {
		Metadata struct {
			Start int64  `json:"request_start_ns"`
			End   int64  `json:"request_end_ns"`
			Phase string `json:"benchmark_phase"`
		}
		Metrics struct {
			Latency value                    `json:"request_latency"`
			TTFT    value                    `json:"time_to_first_token"`
			TPOT    value                    `json:"inter_token_latency"`
			Gaps    struct{ Value []number } `json:"inter_chunk_latency"`
			Input   value                    `json:"input_sequence_length"`
			Output  value                    `json:"output_sequence_length"`
		}
		Error *struct {
			Code          number
			Type, Message string
		}
	}
	if err := json.Unmarshal(object, &request); err != nil {
		return err
	}
	about, metrics := request.Metadata, request.Metrics
	if about.Start <= 0 {
		return errUnknown
	} else if len(l.samples) == 0 {
		l.tool, l.origin = toolAiperf, about.Start
	}
	sample := results.Sample{Index: len(l.samples), Phase: results.Measured, Start: time.Duration(about.Start - l.origin).Seconds()}
	if about.Phase == "warmup" {
		sample.Phase = results.WarmUp
	}
	if failure := request.Error; failure != nil {
		sample.Latency = time.Duration(max(about.End, about.Start) - about.Start).Seconds()
		fail(&sample, failure.Code.count(), failure.Type+": "+failure.Message)
	} else {
		sample.Latency, sample.TTFT, sample.GapsMicros = metrics.Latency.Value.value*ms, metrics.TTFT.Value.positive(ms), micros(metrics.Gaps.Value, ms)
		sample.InputTokens, sample.OutputTokens = metrics.Input.Value.countOrNil(), metrics.Output.Value.countOrNil()
		if tpot := metrics.TPOT.Value.positive(ms); tpot != nil {
			sample.TPOT = []float64{*tpot}
		}
	}
	l.samples = append(l.samples, sample)
	return nil
}
