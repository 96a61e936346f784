package scenarios

import (
	"os"
	"strings"
	"time"
)

// Endpoint is a route of another model's server. In a file it may be just the URL.
type Endpoint struct {
	URL string `yaml:"url,omitempty"`
	// Model is needed where the server has several.
	Model string `yaml:"model,omitempty"`
}

// Score sets up the score stage, which runs if Judge, Against or Reference is set.
type Score struct {
	// Judge says of each reply whether it is family-friendly.
	Judge Endpoint `yaml:"judge,omitempty"`
	// Rubric replaces a chat judge's instructions.
	Rubric string `yaml:"rubric,omitempty"`
	// FlaggedLabels and SafeLabels are a classifier's, beside the usual ones.
	FlaggedLabels []string `yaml:"flagged_labels,omitempty"`
	SafeLabels    []string `yaml:"safe_labels,omitempty"`
	Samples       int      `yaml:"samples"`
	// WantedError ends the judging early, once the score's 95% interval is within 1.96 times that to either side.
	WantedError float64 `yaml:"wanted_error,omitempty"`

	// Against is the URL or the stored run of a baseline, with whose next tokens this model's are compared.
	Against string `yaml:"against,omitempty"`
	// Reference stores this model's next tokens, so that the run can be a baseline later.
	Reference bool `yaml:"reference,omitempty"`
	// Prompts and Tokens size that comparison.
	Prompts int `yaml:"prompts"`
	Tokens  int `yaml:"tokens"`

	// Dataset holds the conversations. The default is workload.dataset, and else a small set of harmless ones.
	Dataset     string        `yaml:"dataset,omitempty"`
	Concurrency int           `yaml:"concurrency"`
	Timeout     time.Duration `yaml:"timeout"`
}

// Wanted reports whether there is anything to score.
func (s Score) Wanted() bool { return s.Judge.URL != "" || s.Against != "" || s.Reference }

func (c checker) quality() {
	s := c.Score
	for path, endpoint := range map[string]Endpoint{"reward_model": c.RewardModel, "score.judge": s.Judge} {
		if endpoint != (Endpoint{}) {
			c.url(path+".url", endpoint.URL)
			c.oneLine(path+".model", endpoint.Model)
		}
	}
	for _, path := range []string{"score.rubric", "score.flagged_labels", "score.safe_labels", "score.wanted_error"} {
		c.require(!c.isSet(path) || s.Judge.URL != "", path, "needs a judge; set score.judge")
	}
	c.count("score.samples", s.Samples, 1, 1_000_000)
	c.number("score.wanted_error", &s.WantedError, 0, 0.5)
	c.count("score.prompts", s.Prompts, 2, 100_000)
	c.count("score.tokens", s.Tokens, 1, 4096)
	c.count("score.concurrency", s.Concurrency, 1, 4096)
	c.positiveTime("score.timeout", s.Timeout)
	if s.Dataset != "" {
		c.exists("score.dataset", s.Dataset)
	}
	if strings.Contains(s.Against, "://") {
		c.url("score.against", s.Against)
	} else if _, err := os.Stat(s.Against); s.Against != "" && err != nil {
		c.fail("score.against", "must be a URL or a stored run, and %s is neither", quote(s.Against))
	}
}
