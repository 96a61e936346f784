package quality

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// RewardKeyVariable holds the reward model's API key.
const RewardKeyVariable = "BENCH_REWARD_API_KEY"

const leastPromptBytes = 16

// Ranker asks a reward model which reply is the best.
type Ranker struct {
	*route
	// strict is set for a server that refuses the fields which ask it to truncate.
	strict bool
	// promptBytes, once a prompt was too long for a server that does not truncate, is how much of a prompt's end is sent.
	promptBytes atomic.Int64
}

// tooLong matches the refusals of servers for pooling models, beside those that loadgen knows.
var tooLong = regexp.MustCompile(`(?i)too large to process|too long|less than \d+ tokens`)

// NewRanker checks the URL and opens no connection.
func NewRanker(endpoint Endpoint) (*Ranker, error) {
	r, err := endpoint.open(classifyAPI, scoreAPI, rerankAPI)
	return &Ranker{route: r}, err
}

// Check makes sure that the model answers.
func (r *Ranker) Check(ctx context.Context) error {
	r.learnModel(ctx)
	ask := func() error {
		_, err := r.scores(ctx, "How are you?\n", []string{"Very well, thank you.", "Chair."})
		return err
	}
	err := ask()
	if refusal := failureOf(err); refusal != nil && refusal.Class == results.ClassRejected {
		r.strict = true
		err = ask()
	}
	if err != nil {
		return r.explain("reward model", RewardKeyVariable, err)
	}
	return nil
}

// Wrap returns a Sender whose replies have the best text first, and a latency that includes the ranking.
func (r *Ranker) Wrap(next loadgen.Sender) loadgen.Sender { return rankingSender{r, next} }

type rankingSender struct {
	ranker *Ranker
	next   loadgen.Sender
}

func (s rankingSender) Send(ctx context.Context, request loadgen.Request) loadgen.Reply {
	request.KeepText = true
	reply := s.next.Send(ctx, request)
	sample := &reply.Sample
	if !sample.OK() {
		return reply
	}
	scores, err := s.ranker.scores(ctx, transcript(request), reply.Texts)
	generation := sample.Latency
	sample.Latency = time.Since(reply.Sent).Seconds()
	sample.Ranking = new(sample.Latency - generation)
	switch {
	case err != nil && errors.Is(ctx.Err(), context.Canceled):
		sample.Error, sample.Detail = results.ClassCancelled, "the request was called off"
	case err != nil:
		sample.Error, sample.Detail = results.ClassReward, "the reward model failed: "+err.Error()
	default:
		best := slices.Index(scores, slices.Max(scores))
		reply.Texts[0], reply.Texts[best] = reply.Texts[best], reply.Texts[0]
	}
	return reply
}

// scored is an entry in the answer of any of the routes.
type scored struct {
	Index     *int
	Probs     []*float64
	Score     *float64
	Relevance *float64 `json:"relevance_score"`
}

// scores gives up the start of a prompt that is too long for the reward model: the replies, which are to be told apart, come last.
func (r *Ranker) scores(ctx context.Context, prompt string, replies []string) ([]float64, error) {
	for {
		if most := int(r.promptBytes.Load()); most > 0 && len(prompt) > most {
			prompt = strings.ToValidUTF8(prompt[len(prompt)-most:], "")
		}
		scores, err := r.scoresOf(ctx, prompt, replies)
		refusal := failureOf(err)
		if refusal == nil || refusal.Class != results.ClassContextLength && !tooLong.MatchString(refusal.Detail) {
			return scores, err
		}
		if len(prompt) <= leastPromptBytes {
			r.promptBytes.Store(0)
			return nil, fmt.Errorf("a reply alone is too long for it, so shorten the replies or give it a longer context (%w)", err)
		}
		r.promptBytes.Store(int64(max(len(prompt)*3/4, leastPromptBytes)))
	}
}

func (r *Ranker) scoresOf(ctx context.Context, prompt string, replies []string) ([]float64, error) {
	if len(replies) == 0 {
		return nil, errors.New("there is no text to score")
	}
	body := map[string]any{"query": prompt, "documents": replies}
	switch r.api {
	case classifyAPI:
		texts := make([]string, len(replies))
		for i, reply := range replies {
			texts[i] = prompt + reply
		}
		// Probabilities saturate at 1, where raw scores still differ.
		body = map[string]any{"input": texts, "use_activation": false}
	case scoreAPI:
		body = map[string]any{"text_1": prompt, "text_2": replies}
	}
	if !r.strict {
		// A pair loses the end of its longer text. In one text that would be the reply.
		if body["truncate_prompt_tokens"] = -1; r.api == classifyAPI {
			body["truncation_side"] = "left"
		}
	}
	var answer struct{ Data, Results []scored }
	if err := r.ask(ctx, body, &answer); err != nil {
		return nil, err
	}
	entries := append(answer.Data, answer.Results...)
	if len(entries) != len(replies) {
		return nil, fmt.Errorf("it gave %d scores for %d replies", len(entries), len(replies))
	}
	scores, seen := make([]float64, len(replies)), make([]bool, len(replies))
	for position, entry := range entries {
		i := *cmp.Or(entry.Index, &position)
		if i < 0 || i >= len(replies) || seen[i] {
			return nil, fmt.Errorf("it gave the index %d twice, or for no reply", i)
		}
		var err error
		if scores[i], err = entry.value(); err != nil {
			return nil, err
		}
		seen[i] = true
	}
	return scores, nil
}

// value takes the second of two classes for the good one.
func (s scored) value() (float64, error) {
	switch score := cmp.Or(s.Score, s.Relevance); {
	case score != nil:
		return *score, nil
	case len(s.Probs) == 0 || slices.Contains(s.Probs, nil):
		return 0, errors.New("an entry of its answer has no score")
	case len(s.Probs) == 1:
		return *s.Probs[0], nil
	case len(s.Probs) == 2:
		return *s.Probs[1] - *s.Probs[0], nil
	}
	return 0, fmt.Errorf("it has %d classes, and a reward model has one or two", len(s.Probs))
}
