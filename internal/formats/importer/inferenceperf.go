package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/results"
)

const (
	toolInferencePerf = "inference-perf"
	maxConfigBytes    = 1 << 20
)

var (
	// stageFile matches a stage's report. Its group is the run's report_file_prefix.
	stageFile = regexp.MustCompile(`^(.*?)stage_\d+_lifecycle_metrics\.json`)
	// otherReport matches what inference-perf writes beside those.
	otherReport = regexp.MustCompile(`(config\.yaml|validation\.json|partial\.stage_\d+\.yaml|_prometheus_metrics\.json|` +
		`(summary|per_request|session|adapter_.*)_lifecycle_metrics\.json)(\.gz)?$`)
	errNoStage = errors.New("it has no one load; give inference-perf's stage_N_lifecycle_metrics.json files")
)

// withoutOtherReports lets a whole folder of inference-perf's be given, of which only the stages are points.
func withoutOtherReports(paths []string) []string {
	staged := map[string]bool{}
	for _, path := range paths {
		if stageFile.MatchString(filepath.Base(path)) {
			staged[filepath.Dir(path)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return staged[filepath.Dir(path)] && otherReport.MatchString(path) })
}

type inferencePerfStage struct {
	Load struct {
		Rate        number `json:"requested_rate"`
		Concurrency number
	} `json:"load_summary"`
	Successes struct {
		Count   number
		Latency struct {
			Request inferencePerfMetric `json:"request_latency"`
			TTFT    inferencePerfMetric `json:"time_to_first_token"`
			TPOT    inferencePerfMetric `json:"time_per_output_token"`
			ITL     inferencePerfMetric `json:"inter_token_latency"`
		}
		Throughput struct {
			Requests number `json:"requests_per_sec"`
			Output   number `json:"output_tokens_per_sec"`
		}
		// The two _len keys are the client's own counts, which early versions have alone.
		Input     inferencePerfMetric `json:"prompt_tokens"`
		InputLen  inferencePerfMetric `json:"prompt_len"`
		Output    inferencePerfMetric `json:"output_tokens"`
		OutputLen inferencePerfMetric `json:"output_len"`
	}
	Failures struct{ Count number }
}

type inferencePerfMetric struct{ Mean, Median, P50, P90, P95, P99, Cached, Total number }

func (i inferencePerfMetric) timing() timing {
	return timing{i.Mean.positive(1), cmp.Or(i.Median, i.P50).positive(1), i.P90.positive(1), i.P95.positive(1), i.P99.positive(1)}
}

func readInferencePerf(path string, object []byte) ([]*measurement, error) {
	var stage inferencePerfStage
	if err := json.Unmarshal(object, &stage); err != nil {
		return nil, err
	}
	done, latency := stage.Successes, stage.Successes.Latency
	m := &measurement{
		setting: setting{tool: toolInferencePerf, unstreamed: latency.Request.Mean.known && !latency.TTFT.Mean.known},
		point: results.Point{
			Requests: done.Count.count() + stage.Failures.Count.count(), Failed: stage.Failures.Count.count(),
			Throughput: done.Throughput.Requests.times(1), OutputTokensPerSecond: done.Throughput.Output.positive(1),
			InputTokensMean: cmp.Or(done.Input.Mean, done.InputLen.Mean).positive(1), OutputTokensMean: cmp.Or(done.Output.Mean, done.OutputLen.Mean).positive(1),
		},
	}
	// It also writes 0 where the server did not say.
	if done.Input.Cached.value > 0 {
		m.point.CacheHitRate = done.Input.Cached.shareOf(done.Input.Total)
	}
	m.setTimings(latency.Request.timing(), latency.TTFT.timing(), latency.TPOT.timing(), latency.ITL.timing())
	switch {
	case stage.Load.Concurrency.count() > 0:
		m.setBatchSize(stage.Load.Concurrency.count())
	case stage.Load.Rate.value > 0:
		m.setRate(stage.Load.Rate.value, "poisson") // its constant load has exponential gaps too
	default:
		return nil, errNoStage
	}
	return []*measurement{m}, m.readInferencePerfConfig(path)
}

// readInferencePerfConfig takes the model and the server from the settings that are saved beside the stage.
func (m *measurement) readInferencePerfConfig(stagePath string) error {
	prefix := at(stageFile.FindStringSubmatch(filepath.Base(stagePath)), 1)
	text, err := textfile.Read(filepath.Join(filepath.Dir(stagePath), prefix+"config.yaml"), maxConfigBytes)
	if errors.Is(err, fs.ErrNotExist) {
		m.note("inference-perf names the model and the server only in its config.yaml. Keep that beside the stages' files.")
		return nil
	}
	var config struct {
		API    struct{ Type string }
		Load   struct{ Type string }
		Server struct {
			Model string `yaml:"model_name"`
			URL   string `yaml:"base_url"`
		}
	}
	if err != nil || yaml.Unmarshal(text, &config) != nil {
		m.note("The config.yaml beside the stages' files is damaged, so the model and the server are unknown. Copy it again.")
		return nil //nolint:nilerr // the figures stand without it
	}
	if strings.HasPrefix(config.Load.Type, "trace") {
		return errNoLoad
	}
	m.model, m.url, m.api = config.Server.Model, config.Server.URL, map[string]string{"chat": "chat", "completion": "completions"}[config.API.Type]
	return nil
}
