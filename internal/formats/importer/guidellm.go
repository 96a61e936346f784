package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/servebench/servebench/results"
)

type guidellmReport struct {
	Metadata struct {
		Version string `json:"guidellm_version"`
	}
	Config struct {
		Spec struct {
			Data []struct {
				Input  number `json:"prompt_tokens"`
				Output number `json:"output_tokens"`
			}
		}
	}
	Args       guidellmArgs
	Benchmarks []guidellmBenchmark
}

type guidellmStrategy struct {
	Type          string `json:"type_"`
	Streams, Rate number
}

// guidellmArgs has the settings of versions before 0.7, which each keep some of them here.
type guidellmArgs struct {
	Target, Model, Mode string
	Format              string `json:"data_request_formatter"`
	Strategy            guidellmStrategy
}

type guidellmBenchmark struct {
	// Versions before 0.4 have these in place of Config, and 0.1 a further list in place of all the rest.
	Args   guidellmArgs
	Worker struct {
		Target string `json:"backend_target"`
		Model  string `json:"backend_model"`
	}
	Totals     guidellmTotals `json:"request_totals"`
	Benchmarks []earlyGuidellmBenchmark

	Config struct {
		Strategy guidellmStrategy
		Backend  struct {
			Target, Model string
			Format        string `json:"request_format"`
			Stream        *bool
		}
	}
	Start   number `json:"start_time"`
	End     number `json:"end_time"`
	Metrics struct {
		Totals      guidellmTotals                        `json:"request_totals"`
		Throughput  guidellmMetric                        `json:"requests_per_second"`
		Concurrency struct{ Total struct{ Mean number } } `json:"request_concurrency"`
		Latency     guidellmMetric                        `json:"request_latency"`
		TTFT        guidellmMetric                        `json:"time_to_first_token_ms"`
		// Its time_per_output_token_ms includes the first token, and so is not our TPOT.
		TPOT             guidellmMetric `json:"inter_token_latency_ms"`
		Input            guidellmMetric `json:"prompt_token_count"`
		Output           guidellmMetric `json:"output_token_count"`
		OutputThroughput guidellmMetric `json:"output_tokens_per_second"`
	}
	Requests struct{ Successful, Errored, Incomplete []guidellmRequest }
}

type guidellmTotals struct{ Successful, Errored, Incomplete number }

type guidellmMetric struct {
	Successful struct {
		Mean, Median number
		Percentiles  struct{ P50, P90, P95, P99 number }
	}
}

type guidellmRequest struct {
	Start  number `json:"request_start_time"`
	End    number `json:"request_end_time"`
	TTFT   number `json:"time_to_first_token_ms"`
	TPOT   number `json:"inter_token_latency_ms"`
	Input  number `json:"prompt_tokens"`
	Output number `json:"output_tokens"`
	Info   struct{ Error string }

	// Versions before 0.4 have these.
	EarlyStart number `json:"start_time"`
	EarlyEnd   number `json:"end_time"`
	Error      string
	Type       string `json:"request_type"`
}

func (g guidellmMetric) timing(unit float64) timing {
	mean, ranks := g.Successful.Mean, g.Successful.Percentiles
	return timing{mean.positive(unit), cmp.Or(ranks.P50, g.Successful.Median).positive(unit), ranks.P90.positive(unit), ranks.P95.positive(unit), ranks.P99.positive(unit)}
}

func readGuidellm(object []byte) (found []*measurement, err error) {
	var report guidellmReport
	if err := json.Unmarshal(object, &report); err != nil {
		return nil, err
	}
	if len(report.Benchmarks) == 0 {
		return nil, errors.New("its list of benchmarks is empty")
	}
	for i := range report.Benchmarks {
		benchmark := &report.Benchmarks[i]
		for _, early := range benchmark.Benchmarks[:min(len(benchmark.Benchmarks), maxParts+1)] {
			m, err := early.measurement(benchmark.Args)
			if err != nil {
				return nil, fmt.Errorf("benchmark %d: %w", len(found)+1, err)
			}
			found = append(found, m)
		}
		if len(benchmark.Benchmarks) > 0 {
			continue
		}
		m, err := benchmark.measurement(report.Args)
		if err != nil {
			return nil, fmt.Errorf("benchmark %d: %w", i+1, err)
		}
		if data := report.Config.Spec.Data; len(data) == 1 {
			m.askedInput, m.askedOutput = data[0].Input.count(), data[0].Output.count()
		}
		m.version, found = report.Metadata.Version, append(found, m)
	}
	return found, nil
}

func (b *guidellmBenchmark) measurement(args guidellmArgs) (*measurement, error) {
	backend, strategy, metrics := b.Config.Backend, cmp.Or(b.Config.Strategy, b.Args.Strategy), &b.Metrics
	backend.Model, backend.Target = cmp.Or(backend.Model, b.Worker.Model, args.Model), cmp.Or(backend.Target, b.Worker.Target)
	backend.Format = cmp.Or(backend.Format, args.Format, at(b.Requests.Successful, 0).Type)
	totals := cmp.Or(metrics.Totals, b.Totals)
	if !totals.Successful.known {
		return nil, errors.New("it has no metrics.request_totals")
	}
	m := &measurement{
		setting: setting{tool: "guidellm", model: backend.Model, url: backend.Target, api: apiOf(backend.Format), unstreamed: backend.Stream != nil && !*backend.Stream},
		point: results.Point{
			Requests: totals.Successful.count() + totals.Errored.count(), Failed: totals.Errored.count(),
			Throughput: metrics.Throughput.Successful.Mean.times(1), OutputTokensPerSecond: metrics.OutputThroughput.Successful.Mean.positive(1),
			InputTokensMean: metrics.Input.Successful.Mean.positive(1), OutputTokensMean: metrics.Output.Successful.Mean.positive(1),
		},
	}
	m.began = unixTime(b.Start)
	m.setTimings(metrics.Latency.timing(1), metrics.TTFT.timing(ms), metrics.TPOT.timing(ms), timing{})
	switch strategy.Type {
	case "synchronous":
		m.point.BatchSize = 1
	case "concurrent":
		m.point.BatchSize = min(strategy.Streams.count(), max(m.point.Requests+totals.Incomplete.count(), 1))
	case "throughput": // it sends all it can, so only the result tells the load
		m.point.BatchSize = max(number{value: math.Round(metrics.Concurrency.Total.Mean.value)}.count(), 1)
	case "constant", "poisson":
		m.setRate(strategy.Rate.value, strategy.Type)
	}
	if m.point.Load() == 0 {
		return nil, errNoLoad
	}
	if cut := totals.Incomplete.count(); float64(cut) > 0.05*float64(m.point.Requests) {
		m.note("At %s guidellm cut off %d requests at its end. They count neither as failures nor in the latencies, which may be too low. Run it for longer.", m.point.Label(), cut)
	}
	b.addRequests(m)
	return m, nil
}

func (b *guidellmBenchmark) addRequests(m *measurement) {
	add := func(requests []guidellmRequest, finish func(*results.Sample, guidellmRequest)) {
		for _, request := range requests {
			request.Start, request.End = cmp.Or(request.Start, request.EarlyStart), cmp.Or(request.End, request.EarlyEnd)
			start := cmp.Or(request.Start.value, request.End.value)
			sample := results.Sample{Index: len(m.samples), Phase: results.Measured, Start: start, Latency: max(request.End.value-start, 0)}
			if request.End.value < b.Start.value {
				sample.Phase = results.WarmUp
			} else if start > b.End.value {
				sample.Phase = results.CoolDown
			}
			if finish(&sample, request); start > 0 {
				m.samples = append(m.samples, sample)
			}
		}
	}
	add(b.Requests.Successful, func(sample *results.Sample, request guidellmRequest) {
		sample.TTFT, sample.InputTokens, sample.OutputTokens = request.TTFT.positive(ms), request.Input.countOrNil(), request.Output.countOrNil()
		if tpot := request.TPOT.positive(ms); tpot != nil {
			sample.TPOT = []float64{*tpot}
		}
	})
	add(b.Requests.Errored, func(sample *results.Sample, request guidellmRequest) {
		fail(sample, 0, cmp.Or(request.Info.Error, request.Error))
	})
	add(b.Requests.Incomplete, func(sample *results.Sample, _ guidellmRequest) {
		sample.Phase, sample.Error = results.CoolDown, results.ClassCancelled
	})
	if len(m.samples) > 0 {
		first := m.spanSamples()
		m.began = unixTime(number{first, true})
		m.window = &results.Window{Open: b.Start.value - first, Close: b.End.value - first, OpenLoop: m.point.Rate > 0}
	}
}
