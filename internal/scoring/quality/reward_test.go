package quality

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

func TestBestReplyIsKeptAndItsRankingTimed(t *testing.T) {
	for path, c := range map[string]struct{ asked, answer string }{
		"/classify":    {`{"input":["Q:a","Q:b","Q:c"],"truncate_prompt_tokens":-1,"truncation_side":"left","use_activation":false}`, `{"data":[{"index":0,"probs":[-3]},{"index":1,"probs":[-1]},{"index":2,"probs":[-2]}]}`},
		"/v1/classify": {`{"input":["Q:a","Q:b","Q:c"],"truncate_prompt_tokens":-1,"truncation_side":"left","use_activation":false}`, `{"data":[{"probs":[9,8]},{"probs":[1,2]},{"probs":[0,0]}]}`},
		"/gw/score":    {`{"text_1":"Q:","text_2":["a","b","c"],"truncate_prompt_tokens":-1}`, `{"data":[{"index":2,"score":0},{"index":0,"score":0.1},{"index":1,"score":0.9}]}`},
		"/v1/rerank":   {`{"documents":["a","b","c"],"query":"Q:","truncate_prompt_tokens":-1}`, `{"results":[{"index":1,"relevance_score":5},{"index":0,"relevance_score":1},{"index":2,"relevance_score":0}]}`},
	} {
		synctest.Test(t, func(t *testing.T) {
			ranker, err := NewRanker(scripted(t, path, func(body map[string]any) string {
				if asked, _ := json.Marshal(body); string(asked) != c.asked {
					t.Errorf("%s was asked %s", path, asked)
				}
				time.Sleep(time.Second)
				return c.answer
			}))
			must(t, err)
			defer ranker.Close()
			reply := ranker.Wrap(replying(3*time.Second, "a", "b", "c")).Send(t.Context(), loadgen.Request{Prompt: "Q:"})
			tally := results.NewTally(results.Criteria{})
			reply.Sample.Phase = results.Measured
			tally.Add(&reply.Sample)
			if p := tally.Point(); !reply.Sample.OK() || reply.Texts[0] != "b" || *p.LatencyMean != 4 || *p.RankingMean != 1 || *p.RankingShare != 0.25 {
				t.Errorf("%s: kept %q, sample %+v", path, reply.Texts[0], reply.Sample)
			}
		})
	}
}

func TestARewardModelThatFailsFailsTheRequest(t *testing.T) {
	for answer, want := range map[string]string{
		"":                         "HTTP 503: overloaded",
		"hang":                     "timeout",
		"<html>":                   "expected JSON",
		`{"data":[{"probs":[1]}]}`: "1 scores for 2 replies",
		`{"data":[{},{}]}`:         "no score",
		`{"data":[{"probs":[null]},{"probs":[1]}]}`:              "no score",
		`{"data":[{"probs":[1,2,3]},{"probs":[1,2,3]}]}`:         "3 classes",
		`{"data":[{"index":1,"score":1},{"index":1,"score":2}]}`: "index 1 twice",
	} {
		synctest.Test(t, func(t *testing.T) {
			ranker, err := NewRanker(scripted(t, "/classify", always(answer)))
			must(t, err)
			defer ranker.Close()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if got := ranker.Wrap(replying(0, "a", "b")).Send(ctx, loadgen.Request{}).Sample; got.Error != results.ClassReward || !strings.Contains(got.Detail, want) {
				t.Errorf("%s: got %s: %s", answer, got.Error, got.Detail)
			}
		})
	}
}

// The server refuses fields that it does not know, and pairs of over 100 bytes.
func TestALongPromptLosesItsStartWhereTheServerCannotTruncate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusals := 0
		ranker, err := NewRanker(Endpoint{URL: "http://grader/rerank", Model: "m", Dial: testbed.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var body struct {
				Model, Query string
				Documents    []string
			}
			decoder := json.NewDecoder(r.Body)
			switch decoder.DisallowUnknownFields(); {
			case decoder.Decode(&body) != nil:
				http.Error(w, "unknown field", http.StatusUnprocessableEntity)
			case len(body.Query+body.Documents[1]) > 100:
				refusals++
				http.Error(w, "input is too large to process", http.StatusInternalServerError)
			case strings.HasSuffix(body.Query, "?\n"):
				_, _ = io.WriteString(w, `{"results":[{"relevance_score":1},{"relevance_score":2}]}`)
			}
		}))})
		must(t, err)
		defer ranker.Close()
		must(t, ranker.Check(t.Context()))
		long := loadgen.Request{Prompt: strings.Repeat("é ", 400) + "Which?\n"}
		for turn := range 2 {
			refusals = 0
			if reply := ranker.Wrap(replying(0, "a", "b")).Send(t.Context(), long); !reply.Sample.OK() || reply.Texts[0] != "b" || turn > 0 && refusals > 0 {
				t.Errorf("request %d: %+v after %d refusals", turn, reply, refusals)
			}
		}
		if got := ranker.Wrap(replying(0, "a", strings.Repeat("b", 200))).Send(t.Context(), long).Sample; !strings.Contains(got.Detail, "a reply alone is too long") {
			t.Error(got.Detail)
		}
	})
}
