package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/servebench/servebench/results"
)

// vllmResult is a result of vllm bench serve, or of SGLang's benchmark, which shares most keys.
type vllmResult struct {
	Date, Backend, Label, Tag string
	// bench export adds these three.
	Arrival    string
	Overloaded bool
	Simulated  any    // --metadata writes every value as text
	Model      string `json:"model_id"`
	Server     struct {
		Model                                    string `json:"model_path"`
		Host, Port, Version, Quantization, Dtype any
		TP                                       any `json:"tp_size"`
		DP                                       any `json:"dp_size"`
	} `json:"server_info"`

	Rate           json.RawMessage `json:"request_rate"`
	Ramp           string          `json:"ramp_up_strategy"`
	Burstiness     number
	MaxConcurrency number `json:"max_concurrency"`
	Prompts        number `json:"num_prompts"`
	AskedInput     number `json:"random_input_len"`
	AskedOutput    number `json:"random_output_len"`

	Completed, Failed number
	InputTokens       number `json:"total_input_tokens"`
	OutputTokens      number `json:"total_output_tokens"`
	Throughput        number `json:"request_throughput"`
	OutputThroughput  number `json:"output_throughput"`
	Goodput           number `json:"request_goodput"`
	// SGLang's benchmark writes this with --cache-report.
	Cache struct {
		Cached number `json:"total_cached_tokens"`
		Prompt number `json:"total_prompt_tokens"`
	} `json:"cache_report"`
	SGLangLatency present `json:"mean_e2e_latency_ms"`

	// These have a value for each request, in seconds.
	Latencies, TTFTs []number
	ITLs             [][]number
	Errors           []string
	Starts           []number `json:"start_times"`
	InputLengths     []number `json:"input_lens"`
	OutputLengths    []number `json:"output_lens"`
}

func readVLLM(object []byte) ([]*measurement, error) {
	var result vllmResult
	var keys map[string]json.RawMessage
	if err := cmp.Or(json.Unmarshal(object, &result), json.Unmarshal(object, &keys)); err != nil {
		return nil, err
	}
	m := &measurement{askedInput: result.AskedInput.count(), askedOutput: result.AskedOutput.count(), setting: setting{
		tool: "vllm bench serve", model: cmp.Or(result.Model, result.Server.Model), label: cmp.Or(result.Label, result.Tag),
		api: apiOf(result.Backend), simulated: result.Simulated == true || result.Simulated == "true",
	}}
	latency := "e2el"
	if result.SGLangLatency {
		m.tool, latency = "sglang", "e2e_latency"
	}
	m.began, _ = time.ParseInLocation("20060102-150405", result.Date, time.Local) // else the file's own time stands in
	if err := m.readVLLMTimings(keys, []string{latency, "ttft", "tpot", "itl"}); err != nil {
		return nil, err
	}
	result.count(m)
	if err := result.load(m); err != nil {
		return nil, err
	}
	m.setMarks(keys, func(key string) bool { return key == "request_rate" || key == "burstiness" })
	m.marks += fmt.Sprint(result.Server)
	return []*measurement{m}, result.requests(m)
}

// vllmTimingKey matches the mean, the median, or a percentile that --metric-percentiles named.
var vllmTimingKey = regexp.MustCompile(`^(?:mean|(median)|p(\d+(?:\.\d+)?))_(\w+)_ms$`)

// mostFurtherPercentiles bounds the work that a file can cause.
const mostFurtherPercentiles = 400

// readVLLMTimings takes the tool's names for latency, TTFT, TPOT and ITL.
func (m *measurement) readVLLMTimings(keys map[string]json.RawMessage, names []string) error {
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		parts := vllmTimingKey.FindStringSubmatch(key)
		if parts == nil || !slices.Contains(names, parts[3]) {
			continue
		}
		percentile, _ := strconv.ParseFloat(parts[2], 64)
		if parts[1] != "" {
			percentile = 50
		}
		name := results.Timings()[slices.Index(names, parts[3])].Figure(percentile)
		if parts[2] != "" && name.Metric().Percentile == 0 {
			continue // p0 and p100 are no figures of ours
		}
		var value number
		if err := value.UnmarshalJSON(keys[key]); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		m.point.SetFigure(name, cmp.Or(m.point.Figure(name), value.positive(ms)))
		if len(m.point.Percentiles) > mostFurtherPercentiles {
			return fmt.Errorf("it has more than the limit of %d percentiles", mostFurtherPercentiles)
		}
	}
	return nil
}

func (v *vllmResult) count(m *measurement) {
	p, completed := &m.point, v.Completed.count()
	if p.Failed = v.Failed.count(); !v.Failed.known {
		p.Failed = max(v.Prompts.count(), len(v.TTFTs), completed) - completed
		if v.Completed.known && !v.Prompts.known && v.TTFTs == nil {
			m.note("The file does not say how many requests failed, so only the successes are counted. Run SGLang's benchmark with --output-details.")
		}
	}
	p.Requests, p.Throughput, p.OutputTokensPerSecond = completed+p.Failed, v.Throughput.times(1), v.OutputThroughput.positive(1)
	p.CacheHitRate = v.Cache.Cached.shareOf(v.Cache.Prompt)
	// In the record it would pass for the goodput at the run's own limit.
	if v.Goodput.known {
		m.note("The file's request_goodput is left out, since the file does not say which limits it counts by. Read it there.")
	}
	if completed > 0 {
		p.InputTokensMean, p.OutputTokensMean = v.InputTokens.per(completed), v.OutputTokens.per(completed)
	}
}

func (v *vllmResult) load(m *measurement) error {
	var rate number
	if err := rate.UnmarshalJSON(v.Rate); err != nil || v.Ramp != "" || v.Rate == nil && !v.MaxConcurrency.known {
		return errors.New("it has no steady request_rate (a trace or a ramp has none), so it has no place in a sweep")
	}
	if rate.value == 0 {
		m.setBatchSize(cmp.Or(v.MaxConcurrency.count(), m.point.Requests, 1))
		return nil
	}
	arrival := "gamma"
	if m.point.Overloaded = v.Overloaded; slices.Contains([]string{"poisson", "constant", "gamma", "ramp", "trace"}, v.Arrival) {
		arrival = v.Arrival
	} else if v.Burstiness.value == 1 || bool(v.SGLangLatency) {
		arrival = "poisson"
	} else if !v.Burstiness.known {
		arrival = "constant" // its burstiness is infinite
	}
	if m.setRate(rate.value, arrival); v.MaxConcurrency.known {
		m.noteCap(v.MaxConcurrency.count())
	}
	return nil
}

func (v *vllmResult) requests(m *measurement) error {
	count := max(len(v.Latencies), len(v.TTFTs))
	for _, length := range []int{len(v.Latencies), len(v.TTFTs), len(v.ITLs), len(v.Errors), len(v.Starts), len(v.InputLengths), len(v.OutputLengths)} {
		if length != 0 && length != count && count > 0 {
			return errors.New("its lists of requests differ in length")
		}
	}
	// Without the gaps, a TTFT does not give the latency.
	if len(v.Latencies)+len(v.ITLs) == 0 {
		return nil
	}
	for i := range count {
		m.samples = append(m.samples, v.request(i))
	}
	if len(v.Starts) > 0 && count > 0 {
		m.spanSamples()
	}
	return nil
}

func (v *vllmResult) request(i int) results.Sample {
	ttft, gaps, output := at(v.TTFTs, i), at(v.ITLs, i), at(v.OutputLengths, i)
	sample := results.Sample{Index: i, Phase: results.Measured, Start: at(v.Starts, i).value, Latency: at(v.Latencies, i).value}
	if len(v.Latencies) == 0 {
		sample.Latency = ttft.value
		for _, gap := range gaps {
			sample.Latency += gap.value
		}
	}
	if message := at(v.Errors, i); message != "" || sample.Latency == 0 {
		fail(&sample, 0, message)
		return sample
	}
	sample.TTFT, sample.GapsMicros = ttft.positive(1), micros(gaps, 1)
	sample.InputTokens, sample.OutputTokens = at(v.InputLengths, i).countOrNil(), output.countOrNil()
	if output.count() > 1 && sample.TTFT != nil && len(gaps) > 0 {
		sample.TPOT = []float64{(sample.Latency - ttft.value) / (output.value - 1)}
	}
	return sample
}

// at is the zero value where the file lacks the list.
func at[T any](list []T, i int) (value T) {
	if i < len(list) {
		return list[i]
	}
	return value
}
