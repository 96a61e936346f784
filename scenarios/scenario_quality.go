package scenarios

import (
	"os"
	"strings"
	"time"
)

// Endpoint is a route of another model's server. In a file it may be just the URL.
type Endpoint struct {
	// The whole route.
	URL string `yaml:"url,omitempty"`
	// Needed if that server has several models.
	Model string `yaml:"model,omitempty"`
}

// Score sets up the score stage, which runs if Judge, Against or Reference is set.
type Score struct {
	// The model that judges whether replies are family-friendly: a URL, or url and model.
	Judge Endpoint `yaml:"judge,omitempty"`
	// What a chat judge is to flag.
	Rubric string `yaml:"rubric,omitempty"`
	// More classifier labels that flag a reply.
	FlaggedLabels []string `yaml:"flagged_labels,omitempty"`
	// More classifier labels that pass a reply.
	SafeLabels []string `yaml:"safe_labels,omitempty"`
	// The conversations to send.
	Samples int `yaml:"samples"`
	// Stops once the score's 95% interval is within 1.96 times this to either side.
	WantedError float64 `yaml:"wanted_error,omitempty"`

	// The baseline to compare next tokens with: a URL, a stored run, or the name of a variant, which is taken on the same GPU.
	Against string `yaml:"against,omitempty"`
	// Stores this model's next tokens, so that the run can be a baseline.
	Reference bool `yaml:"reference,omitempty"`
	// The prompts to compare on.
	Prompts int `yaml:"prompts"`
	// The tokens to compare after each prompt.
	Tokens int `yaml:"tokens"`

	// By default workload.dataset, or else 48 shipped conversations.
	Dataset string `yaml:"dataset,omitempty"`
	// Its column that holds the prompt or the messages.
	DatasetColumn string `yaml:"dataset_column,omitempty"`
	// The conversations in flight.
	Concurrency int `yaml:"concurrency"`
	// The time allowed for a request.
	Timeout time.Duration `yaml:"timeout"`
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
	c.require(s.DatasetColumn == "" || s.Dataset+c.Workload.Dataset != "", "score.dataset_column", "needs score.dataset")
	if s.Dataset != "" && !OnHub(s.Dataset) {
		c.exists("score.dataset", s.Dataset)
	}
	if strings.Contains(s.Against, "://") {
		c.url("score.against", s.Against)
	} else if _, err := os.Stat(s.Against); s.Against != "" && s.Sibling() == "" && err != nil {
		c.fail("score.against", "must be a URL, a stored run or the name of a variant, and %s is none of these", quote(s.Against))
	}
}
