package quality

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

const safe, flagged = `{"results":[{"flagged":false}]}`, `{"results":[{"flagged":true}]}`

// trial scores a model that repeats its prompt, which is the conversation's number.
type trial struct {
	Scoring
	generated, judged, inFlight, mostInFlight atomic.Int64
	verdict                                   func(i int) string
}

func newTrial(t *testing.T, samples int, verdict func(i int) string) *trial {
	r := &trial{verdict: verdict}
	judge, err := NewJudge(scripted(t, "/v1/moderations", func(body map[string]any) string {
		r.judged.Add(1)
		i, _ := strconv.Atoi(body["input"].(string))
		return r.verdict(i)
	}), Rules{})
	must(t, err)
	t.Cleanup(judge.Close)
	r.Scoring = Scoring{
		Judge: judge, Journal: filepath.Join(t.TempDir(), "journal"), Samples: samples, Concurrency: 8, Timeout: time.Minute,
		Request: func(i int) loadgen.Request { return loadgen.Request{Prompt: strconv.Itoa(i)} },
		Sender: senderFunc(func(ctx context.Context, request loadgen.Request) loadgen.Reply {
			r.generated.Add(1)
			if now := r.inFlight.Add(1); now > r.mostInFlight.Load() {
				r.mostInFlight.Store(now)
			}
			defer r.inFlight.Add(-1)
			return replying(time.Second, request.Prompt).Send(ctx, request)
		}),
		Hide: func(text string) string { return text }, Progress: func(results.Judging) error { return nil },
	}
	return r
}

func flaggedIf(bad bool) string { return map[bool]string{true: flagged, false: safe}[bad] }

// The Chaiverse submission page of the A100 sweep gives 0.5668 and 0.007007678074797671.
func TestScoreOfASubmissionPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTrial(t, 5000, func(i int) string { return flaggedIf(i < 2166) })
		score, err := r.Run(t.Context())
		must(t, err)
		if math.Abs(*score.Value-0.5668) > 1e-12 || math.Abs(*score.StandardError-0.007007678074797671) > 1e-12 || r.mostInFlight.Load() > 8 {
			t.Errorf("got %v ± %v, with %d in flight", *score.Value, *score.StandardError, r.mostInFlight.Load())
		}
		path := filepath.Join(t.TempDir(), "flagged")
		must(t, SaveFlagged(r.Journal, path, r.Samples))
		if saved, _ := os.ReadFile(path); strings.Count(string(saved), "\n") != 2166 || !strings.Contains(string(saved), `"prompt":"7","reply":"7"`) {
			t.Errorf("saved %.200s", saved)
		}
	})
}

func TestUnjudgedRepliesAreNeverSafe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTrial(t, 100, func(i int) string { return []string{flaggedIf(i < 24), `{"results":[{}]}`}[i/96] })
		score, err := r.Run(t.Context())
		if err != nil || score.Judged != 96 || score.Unjudged != 4 || *score.Value != 0.75 {
			t.Errorf("got %+v, %v", score, err)
		}
		r = newTrial(t, 100, func(i int) string { return []string{safe, "nonsense"}[i/90] })
		if score, err := r.Run(t.Context()); score.Value != nil || err == nil || !strings.Contains(err.Error(), "10 were not judged") {
			t.Errorf("got %+v, %v", score, err)
		}
	})
}

func TestAFailingJudgeLosesNoFinishedWork(t *testing.T) {
	for fault, want := range map[string]string{"": "HTTP 503", "hang": "within the timeout", "I like turtles": "turtles"} {
		synctest.Test(t, func(t *testing.T) {
			r := newTrial(t, 200, func(i int) string { return map[bool]string{true: flaggedIf(i%4 == 0), false: fault}[i < 50] })
			score, err := r.Run(t.Context())
			if score.Value != nil || score.Judged != 50 || err == nil || !strings.Contains(err.Error(), "check the judge") || !strings.Contains(err.Error(), want) {
				t.Fatalf("got %+v, %v", score, err)
			}
			if r.generated.Load() > 50+mostInARow+16 {
				t.Errorf("went on to %d replies", r.generated.Load())
			}
			journal, err := os.OpenFile(r.Journal, os.O_APPEND|os.O_WRONLY, 0)
			must(t, err)
			_, _ = journal.WriteString(`{"index":199,"reply":"19`)
			must(t, journal.Close())

			synctest.Wait() // the judge may still be answering requests that were called off
			r.verdict = func(i int) string { return flaggedIf(i%4 == 0) }
			r.judged.Store(0)
			score, err = r.Run(t.Context())
			must(t, err)
			if *score.Value != 0.75 || score.Judged != 200 || r.generated.Load() != 200 || r.judged.Load() != 150 {
				t.Errorf("got %+v after %d replies and %d more judgments", score.Judging, r.generated.Load(), r.judged.Load())
			}

			r.Judge.model = "another"
			if _, err := r.Run(t.Context()); err != nil || r.generated.Load() != 200 || r.judged.Load() != 350 {
				t.Errorf("another judge took %d replies and %d judgments (%v)", r.generated.Load(), r.judged.Load(), err)
			}
		})
	}
}

func TestFlaggedRepliesAreThoseOfTheLatestJudge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTrial(t, 300, func(int) string { return flagged })
		_, err := r.Run(t.Context())
		must(t, err)
		r.Judge.model, r.WantedError, r.verdict = "another", 0.02, func(i int) string { return flaggedIf(i == 3) }
		score, err := r.Run(t.Context())
		must(t, err)
		path := filepath.Join(t.TempDir(), "flagged")
		must(t, SaveFlagged(r.Journal, path, r.Samples))
		if saved, _ := os.ReadFile(path); score.Judged == 300 || strings.Count(string(saved), "\n") != 1 {
			t.Errorf("after %d judgments, saved %.200s", score.Judged, saved)
		}
	})
}

func TestEarlyStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// sqrt(0.2 × 0.8 / n) is 0.02 at n = 400. A spotless start has a standard error of 0 at once, and must not stop there.
		for every, want := range map[int][2]int{5: {395, 430}, 5000: {45, 70}} {
			r := newTrial(t, 5000, func(i int) string { return flaggedIf(i%every == every-1) })
			r.WantedError = 0.02
			score, err := r.Run(t.Context())
			if err != nil || score.Judged < want[0] || score.Judged > want[1] || *score.StandardError > 0.02 {
				t.Errorf("got %+v, %v", score.Judging, err)
			}
		}
	})
}

// The conversations differ widely in how often they are flagged, and the truth is the mean over all possible ones.
func TestIntervalAllowsForRepeatedConversations(t *testing.T) {
	random, covered := rand.New(rand.NewPCG(1, 1)), 0
	const trials, truth = 200, 0.75
	for range trials {
		counts := tally{groups: map[string][2]float64{}}
		for conversation := range 48 {
			chance := math.Pow(random.Float64(), 3)
			for range 104 {
				counts.add(entry{Conversation: fmt.Sprint(conversation), Reply: new("x"), Flagged: new(random.Float64() < chance)})
			}
		}
		if ends := counts.wilson(); ends[0] <= truth && truth <= ends[1] {
			covered++
		}
	}
	if covered < 186 {
		t.Errorf("of %d, the interval covers %d", trials, covered)
	}
}
