package importer

import (
	"cmp"
	"slices"

	"github.com/servebench/servebench/results"
)

// earlyGuidellmBenchmark is how guidellm 0.1 saves a load: as its requests, with no summary.
type earlyGuidellmBenchmark struct {
	Mode    string
	Rate    number
	Results []struct {
		Start  number                  `json:"start_time"`
		End    number                  `json:"end_time"`
		TTFT   number                  `json:"first_token_time"`
		Gaps   struct{ Data []number } `json:"decode_times"`
		Input  number                  `json:"prompt_token_count"`
		Output number                  `json:"output_token_count"`
	}
	Errors []struct{ Message string }
}

func (b *earlyGuidellmBenchmark) measurement(args guidellmArgs) (*measurement, error) {
	m := &measurement{setting: setting{tool: "guidellm", model: args.Model, url: args.Target, api: "chat"}}
	var busy, input, output float64
	for i, request := range b.Results {
		sample := results.Sample{
			Index: i, Phase: results.Measured, Start: request.Start.value, Latency: max(request.End.value-request.Start.value, 0),
			TTFT: request.TTFT.positive(1), GapsMicros: micros(request.Gaps.Data, 1),
			InputTokens: request.Input.countOrNil(), OutputTokens: request.Output.countOrNil(),
		}
		if sample.TTFT != nil && request.Output.value > 1 {
			sample.TPOT = []float64{max(sample.Latency-*sample.TTFT, 0) / (request.Output.value - 1)}
		}
		m.samples = append(m.samples, sample)
		busy, input, output = busy+sample.Latency, input+request.Input.value, output+request.Output.value
	}
	p, done, seconds := &m.point, len(b.Results), 0.0
	if p.Requests, p.Failed = done+len(b.Errors), len(b.Errors); done > 0 {
		first := slices.MinFunc(m.samples, func(a, b results.Sample) int { return cmp.Compare(a.Start, b.Start) })
		last := slices.MaxFunc(m.samples, func(a, b results.Sample) int { return cmp.Compare(a.Start+a.Latency, b.Start+b.Latency) })
		seconds, m.began = max(last.Start+last.Latency-first.Start, 1e-9), unixTime(number{first.Start, true})
		p.Throughput, p.OutputTokensPerSecond = new(float64(done)/seconds), number{output / seconds, true}.positive(1)
		p.InputTokensMean, p.OutputTokensMean = number{input, true}.per(done), number{output, true}.per(done)
	}
	switch {
	case b.Mode == "synchronous":
		p.BatchSize = 1
	case b.Mode == "throughput":
		p.BatchSize = max(number{value: busy/max(seconds, 1e-9) + 0.5}.count(), 1)
	case b.Rate.value > 0 && args.Mode == "poisson":
		m.setRate(b.Rate.value, "poisson")
	case b.Rate.value > 0:
		m.setRate(b.Rate.value, "constant")
	default:
		return nil, errNoLoad
	}
	// Failures have no times, so a timeline would lack them.
	if done > 0 && p.Failed == 0 {
		m.spanSamples()
	}
	for _, failure := range b.Errors {
		sample := results.Sample{Index: len(m.samples), Phase: results.Measured}
		fail(&sample, 0, failure.Message)
		m.samples = append(m.samples, sample)
	}
	return m, nil
}
