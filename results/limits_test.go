package results_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

func steady(batchSize int, mean, ttftP99 float64) results.Point {
	return results.Point{
		BatchSize: batchSize, Valid: true, Requests: 100, LatencyMean: &mean, TTFTP99: &ttftP99, Throughput: new(float64(batchSize) / mean),
	}
}

func TestTheLimitReachedFirstGivesTheAnswer(t *testing.T) {
	points := []results.Point{steady(4, 2, 0.2), steady(8, 4, 1)}
	// The mean reaches 3.5 s at batch size 7; TTFT reaches 0.4 s at 5, where the mean is 2.5 s.
	for ttft, want := range map[float64]struct {
		binding   results.Figure
		batchSize float64
	}{0.4: {"ttft_p99", 5}, 0.9: {results.MeanLatency, 7}} {
		answer := results.Limits{results.MeanLatency: 3.5, "ttft_p99": ttft}.Answer(points)
		if answer.Binding != want.binding || math.Abs(*answer.BatchSize-want.batchSize) > 1e-3 || math.Abs(*answer.Throughput-2) > 1e-9 {
			t.Errorf("TTFT limit %v: %s binds at batch size %v with %v requests/s", ttft, answer.Binding, *answer.BatchSize, *answer.Throughput)
		}
	}
}

func TestALimitOnWhatWasNotMeasuredIsNeverMet(t *testing.T) {
	answer := results.Limits{"tpot_mean": 1}.Answer([]results.Point{steady(1, 1, 1)})
	if answer.Throughput != nil || answer.AtLeast != nil || !strings.Contains(answer.Reason, "tpot_mean was not measured") {
		t.Errorf("%+v", answer)
	}
}

func TestGoodputCountsRequestsThatKeepEveryLimit(t *testing.T) {
	tally := results.NewTally(results.Criteria{Limits: results.Limits{"latency_p90": 2, "ttft_mean": 0.5, "tpot_p50": 0.1}, MaxFailureRate: 1})
	for _, sample := range []results.Sample{
		{Latency: 2, TTFT: new(0.5), TPOT: []float64{0.1}},
		{Latency: 3, TTFT: new(0.5), TPOT: []float64{0.1}},
		{Latency: 1, TTFT: new(0.6), TPOT: []float64{0.1}},
		{Latency: 1, TTFT: new(0.1), TPOT: []float64{0.05, 0.2}},
		{Latency: 1, Error: results.ClassServer},
	} {
		sample.Phase = results.Measured
		tally.Add(&sample)
	}
	tally.EndWindow(results.Window{Close: 10})
	if point := tally.Point(); *point.Goodput != 0.1 || *point.Attainment != 0.2 || *point.Throughput != 0.4 {
		t.Errorf("goodput %v, attainment %v, throughput %v", *point.Goodput, *point.Attainment, *point.Throughput)
	}
}

func TestIntervalCoversTheTruthNineteenTimesInTwenty(t *testing.T) {
	// The true mean is 1 + b/10, so the limit is met at batch size 27.
	const truth, trials = 27 / 3.7, 100
	random := rand.New(rand.NewPCG(1, 2))
	for _, batchSizes := range [][]int{{20, 32}, {8, 16, 26, 28, 32}} {
		covered, width := 0, 0.0
		for range trials {
			var points []results.Point
			for _, batchSize := range batchSizes {
				point := steady(batchSize, 1+float64(batchSize)/10+0.05*random.NormFloat64(), 0)
				point.StdErr = map[results.Figure]float64{results.MeanLatency: 0.05}
				points = append(points, point)
			}
			if ends := (results.Limits{results.MeanLatency: 3.7}).Answer(points).Interval; ends != nil && ends[0] <= truth && truth <= ends[1] {
				covered, width = covered+1, width+(ends[1]-ends[0])/2/truth/trials
			}
		}
		if covered < 93 || width > map[int]float64{2: 0.15, 5: 0.04}[len(batchSizes)] {
			t.Errorf("batch sizes %v: %d of %d intervals cover the truth, at ±%.1f%%", batchSizes, covered, trials, 100*width)
		}
	}
}

func TestVisitsThatDisagreeWidenTheInterval(t *testing.T) {
	halfWidth := func(scatter float64) float64 {
		points := []results.Point{steady(16, 3.6, 0), steady(18, 3.9, 0)}
		for i := range points {
			p := &points[i]
			p.StdErr = map[results.Figure]float64{results.MeanLatency: 0.01}
			for _, off := range []float64{-scatter, scatter} {
				p.Windows = append(p.Windows, results.Window{Close: 10, Successes: 50, Typical: *p.LatencyMean * (1 + off), TypicalError: 0.004})
			}
		}
		answer := results.Limits{results.MeanLatency: 3.7}.Answer(points)
		return (answer.Interval[1] - answer.Interval[0]) / 2 / *answer.Throughput
	}
	// Four visits that are each 2% off leave the latency in doubt by about 2%, and the throughput by more.
	if alike, apart := halfWidth(0), halfWidth(0.02); alike > 0.015 || apart < 0.03 {
		t.Errorf("±%.1f%% and ±%.1f%%", 100*alike, 100*apart)
	}
}

func TestNoLineIsDrawnToAnOverloadedPoint(t *testing.T) {
	held := results.Point{Rate: 40, OfferedRate: new(40.0), Throughput: new(40.0), LatencyMean: new(1.0), Valid: true}
	for _, latency := range []float64{1.5, 3, 300} {
		flooded := results.Point{Rate: 90, Requests: 1000, OfferedRate: new(90.0), Throughput: new(47.0), LatencyMean: &latency, Valid: true, Overloaded: true}
		answer := results.Limits{results.MeanLatency: 2}.Answer([]results.Point{held, flooded})
		if *answer.Throughput != 40 || *answer.Rate != 40 || answer.Interval[0] > 40 || answer.Interval[1] < 45 || answer.Interval[1] > 50 {
			t.Errorf("%v requests/s at a rate of %v, from %v", *answer.Throughput, *answer.Rate, *answer.Interval)
		}
	}
}

func TestAReplayGivesNoThroughputAtTheLimit(t *testing.T) {
	replay := results.Point{Rate: 4, Arrival: "trace", Throughput: new(4.0), LatencyMean: new(1.0), Valid: true}
	if answer := (results.Limits{results.MeanLatency: 2}).Answer([]results.Point{replay}); answer.AtLeast != nil || !strings.Contains(answer.Reason, "trace") {
		t.Errorf("%+v", answer)
	}
}

func TestOnlyThePointsAroundASearchsAnswerEarnWarnings(t *testing.T) {
	record := results.Record{
		Setup: results.Setup{Search: true}, SLO: &results.SLO{Limit: 3},
		Latencies: []results.Point{steady(1, 1, 0), steady(4, 2, 0), steady(8, 4, 0)},
	}
	for i := range record.Latencies {
		point := &record.Latencies[i]
		point.Requests, point.Drifting, point.LatencyDrift = 300, i < 2, new(0.2)
	}
	if record.Derive(); *record.SLO.Steady {
		t.Error("a point that drifted leaves the answer unmarked")
	}
	if warnings := sentences(&record); len(warnings) != 1 || !strings.Contains(warnings[0], "batch size 4") {
		t.Errorf("%q", warnings)
	}
}

func TestWorkersHeldByFailuresAddNoThroughput(t *testing.T) {
	// Half of each point's workers wait for requests that will fail.
	points := []results.Point{steady(4, 1, 0), steady(8, 2, 0)}
	for i := range points {
		points[i].Failed, points[i].Throughput = 1, new(2.0)
	}
	if answer := (results.Limits{results.MeanLatency: 1.5}).Answer(points); *answer.Throughput != 2 {
		t.Errorf("%v requests/s", *answer.Throughput)
	}
}

func TestChunksThatArriveTogetherEarnAWarning(t *testing.T) {
	point := steady(1, 2, 0)
	point.Requests, point.TTFTMean, point.ITLP90 = 300, new(1.999), new(2e-6)
	if warnings := sentences(&results.Record{Latencies: []results.Point{point}}); len(warnings) != 1 || !strings.Contains(warnings[0], "buffering") {
		t.Errorf("%q", warnings)
	}
}
