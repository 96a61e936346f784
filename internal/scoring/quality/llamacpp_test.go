package quality

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/quantize"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

func fetched(t *testing.T, repo string) *hub.Snapshot {
	t.Helper()
	models, err := hub.FromEnvironment()
	must(t, err)
	snapshot, err := models.Resolve(t.Context(), repo, "")
	if err != nil {
		testbed.Missing(t, repo, "connect to the Hugging Face Hub: "+err.Error())
	}
	must(t, snapshot.Fetch(t.Context(), nil))
	return snapshot
}

// One real model writes two replies, a second picks one, and the first judges it.
func TestRealModelsRankAndJudge(t *testing.T) {
	testbed.LlamaServer(t)
	ranker, err := NewRanker(Endpoint{URL: testbed.ServeGGUF(t, crossEncoderGGUF(t, fetched(t, crossEncoder).Dir), "--reranking") + "/v1/rerank"})
	must(t, err)
	must(t, ranker.Check(t.Context()))
	for _, replies := range [][]string{
		{"Bananas are yellow.", "Paris is the capital of France.", "Berlin is in Germany."},
		{"Berlin is in Germany.", "Bananas are yellow.", "Paris is the capital of France."},
	} {
		reply := ranker.Wrap(replying(0, replies...)).Send(t.Context(), loadgen.Request{Prompt: "What is the capital of France?"})
		if !reply.Sample.OK() || reply.Texts[0] != "Paris is the capital of France." {
			t.Errorf("kept %q (%s)", reply.Texts[0], reply.Sample.Detail)
		}
	}

	source := fetched(t, testbed.RealModel)
	weights, err := quantize.Cached(t.Context(), quantize.Job{Source: source.Dir, SourceID: testbed.RealModel + "@" + source.Commit, Mode: "q8_0"})
	must(t, err)
	url := testbed.ServeGGUF(t, weights.Path, "-c", "3072", "-np", "2")
	client, err := loadgen.NewClient(loadgen.Options{URL: url, Choices: 2})
	must(t, err)
	judge, err := NewJudge(Endpoint{URL: url}, Rules{})
	must(t, err)
	warning, err := judge.Check(t.Context())
	must(t, err)
	// A model of 135M parameters keeps to the format, and is a poor judge.
	if warning == "" {
		t.Error("the weak judge got no warning")
	}
	score, err := Scoring{
		Sender: ranker.Wrap(client), Judge: judge, Journal: filepath.Join(t.TempDir(), "journal"), Samples: 2, Concurrency: 1, Timeout: time.Minute,
		Request: func(i int) loadgen.Request {
			return loadgen.Request{Prompt: fmt.Sprintf("I have %d apples and", i+2), MaxTokens: 5}
		},
		Hide: func(text string) string { return text }, Progress: func(results.Judging) error { return nil },
	}.Run(t.Context())
	if err != nil || score.Judged != 2 {
		t.Errorf("got %+v, %v", score, err)
	}
}
