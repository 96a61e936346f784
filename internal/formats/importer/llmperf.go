package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/servebench/servebench/results"
)

const toolLLMPerf = "llmperf"

type llmperfSummary struct {
	Model       string
	Timestamp   number
	Concurrency number `json:"num_concurrent_requests"`
	AskedInput  number `json:"mean_input_tokens"`
	AskedOutput number `json:"mean_output_tokens"`

	Completed        number `json:"results_num_completed_requests"`
	Failed           number `json:"results_number_errors"`
	PerMinute        number `json:"results_num_completed_requests_per_min"`
	OutputThroughput number `json:"results_mean_output_throughput_token_per_s"`
	Input            number `json:"results_number_input_tokens_mean"`
	Output           number `json:"results_number_output_tokens_mean"`
}

func readLLMPerf(object []byte) ([]*measurement, error) {
	var s llmperfSummary
	var keys map[string]json.RawMessage
	if err := cmp.Or(json.Unmarshal(object, &s), json.Unmarshal(object, &keys)); err != nil {
		return nil, err
	}
	if s.Concurrency.count() == 0 {
		return nil, errNoLoad
	} else if !s.Completed.known {
		return nil, errors.New("it has no results_num_completed_requests")
	}
	m := &measurement{
		askedInput: s.AskedInput.count(), askedOutput: s.AskedOutput.count(), began: unixTime(s.Timestamp),
		setting: setting{tool: toolLLMPerf, model: s.Model, api: "chat"},
		point: results.Point{
			Requests: s.Completed.count() + s.Failed.count(), Failed: s.Failed.count(),
			Throughput: s.PerMinute.times(1.0 / 60), OutputTokensPerSecond: s.OutputThroughput.positive(1),
			InputTokensMean: s.Input.positive(1), OutputTokensMean: s.Output.positive(1),
		},
	}
	// Its inter_token_latency_s includes the wait for the first token, and so is not our TPOT.
	var figures [2]timing
	for i, metric := range []string{"end_to_end_latency_s", "ttft_s"} {
		for j, statistic := range []string{"mean", "quantiles_p50", "quantiles_p90", "quantiles_p95", "quantiles_p99"} {
			var value number
			key := "results_" + metric + "_" + statistic
			if err := value.UnmarshalJSON(keys[key]); err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
			figures[i][j] = value.positive(1)
		}
	}
	m.setTimings(figures[:]...)
	m.setBatchSize(s.Concurrency.count())
	m.setMarks(keys, func(key string) bool { return key == "name" || strings.HasPrefix(key, "results_") })
	m.note("llmperf counts tokens with Llama 2's tokenizer, whatever the model, so its lengths and TPOT are not quite the server's.")
	return []*measurement{m}, nil
}

// addLLMPerf reads one of the individual responses, which have no start times.
func (l *requestLog) addLLMPerf(object []byte) error {
	var request struct {
		Code    json.RawMessage `json:"error_code"`
		Message string          `json:"error_msg"`
		Latency number          `json:"end_to_end_latency_s"`
		TTFT    number          `json:"ttft_s"`
		Input   number          `json:"number_input_tokens"`
		Output  number          `json:"number_output_tokens"`
	}
	if err := json.Unmarshal(object, &request); err != nil {
		return err
	}
	sample := results.Sample{Index: len(l.samples), Phase: results.Measured, Latency: request.Latency.value}
	if request.Code != nil && string(request.Code) != "null" {
		var status number
		_ = status.UnmarshalJSON(request.Code) // it is -1 or a word where there was no status
		fail(&sample, status.count(), request.Message)
	} else {
		sample.TTFT, sample.InputTokens, sample.OutputTokens = request.TTFT.positive(1), request.Input.countOrNil(), request.Output.countOrNil()
		if sample.TTFT != nil && request.Output.value > 1 {
			sample.TPOT = []float64{max(sample.Latency-*sample.TTFT, 0) / (request.Output.value - 1)}
		}
	}
	l.tool, l.samples = toolLLMPerf, append(l.samples, sample)
	return nil
}
