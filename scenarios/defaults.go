package scenarios

import (
	"cmp"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/target/kind"
	"github.com/servebench/servebench/results"
)

// Default returns the values that a file or flags start from. It names no model and no target.
func Default() *Scenario {
	return &Scenario{
		Quantize:         Quantize{Mode: "none"},
		GenerationParams: GenerationParams{MaxInputTokens: 1024, BestOf: 1, MaxOutputTokens: 64},
		Formatter: Formatter{
			MemoryTemplate:   "{bot_name}'s Persona: {memory}\n####\n",
			PromptTemplate:   "{prompt}\n<START>\n",
			BotTemplate:      "{bot_name}: {message}\n",
			UserTemplate:     "{user_name}: {message}\n",
			ResponseTemplate: "{bot_name}:",
		},
		Workload: Workload{Stream: true},
		Score:    Score{Samples: 5000, Prompts: 48, Tokens: 32, Concurrency: 8, Timeout: 2 * time.Minute},
		Stress:   Stress{Requests: 30, Timeout: 20 * time.Second, Attempts: 3, RetryDelay: 5 * time.Second, Concurrency: 1},
		Sweep:    Sweep{MaxBatchSize: 64, Timeout: 2 * time.Minute, SLO: time.Duration(results.HeadlineLatency * float64(time.Second)), Repeats: 1, MaxFailureRate: 0.01},
	}
}

// normalize forgives the letter case of names from a fixed set, such as Q4_K_M.
func (s *Scenario) normalize() {
	for _, name := range []*string{&s.Quantize.Mode, &s.Deploy.Target, &s.Deploy.Engine, &s.Workload.Output, &s.Workload.API, &s.Sweep.Arrival, &s.Sweep.Start} {
		*name = strings.ToLower(strings.TrimSpace(*name))
	}
	s.Workload.normalizeContent()
	for i, written := range s.Deploy.GPUs {
		if card, ok := cards.Lookup(strings.TrimSpace(written.Card)); ok {
			s.Deploy.GPUs[i].Card = card.Name
		}
	}
}

// fillDependentDefaults sets the defaults that depend on other keys, so it runs after every override.
func (s *Scenario) fillDependentDefaults() {
	if deploy := &s.Deploy; deploy.Engine == "" {
		deploy.Engine = kind.Of(deploy.Target).DefaultEngine
		if deploy.Engine != "" && len(deploy.Command) > 0 {
			deploy.Engine = "command"
		}
	}
	// Each class of a mix gets its own.
	if len(s.Workload.Mix) == 0 {
		s.fillWorkloadDefaults()
	}
	s.fillSweepDefaults()
	if params := &s.GenerationParams; !kind.Of(s.Deploy.Target).Attached {
		fill(&params.Temperature, 1)
		fill(&params.TopP, 1)
		fill(&params.MinP, 0)
		fill(&params.TopK, 40)
		fill(&params.PresencePenalty, 0)
		fill(&params.FrequencyPenalty, 0)
	}
}

func (s *Scenario) fillWorkloadDefaults() {
	api := s.API().Traits()
	if api.Pools {
		s.Workload.Inputs = cmp.Or(s.Workload.Inputs, 1)
	}
	if s.Workload.Output == "" {
		s.Workload.Output, s.defaultOutput = "forced", true
		if s.Workload.Dataset != "" || s.Workload.Tools+s.Workload.ResponseFormat != "" || !api.Forces {
			s.Workload.Output = "natural"
		}
	}
	s.Workload.Stream = s.Workload.Stream && api.Streams
}

func (s *Scenario) fillSweepDefaults() {
	sweep := &s.Sweep
	// One spelling lets two runs' phases be compared.
	for i, text := range sweep.Phases {
		if phase, err := results.ParsePhase(string(text)); err == nil {
			sweep.Phases[i] = Phase(phase.String())
		}
	}
	if sweep.OpenLoop() && sweep.Arrival == "" {
		if sweep.Arrival = "poisson"; sweep.Burstiness != 0 {
			sweep.Arrival = "gamma"
		}
	}
	if sweep.Arrival == "gamma" && sweep.Burstiness == 0 {
		sweep.Burstiness = 0.5
	}
	// A file that sets limits of its own does not also get the default one.
	_, fromFile := s.origins[""]
	if _, written := s.origins["sweep.slo"]; fromFile && !written && len(sweep.Limits) > 0 {
		sweep.SLO = 0
	}
}

func fill[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}
