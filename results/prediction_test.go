package results

import (
	"math"
	"testing"
)

// predictedLine has a latency of 1 + size/10 seconds, which may be half or twice that.
func predictedLine(limit float64, running int, sizes ...int) *Record {
	r := &Record{Predicted: true, Prediction: &Prediction{Fits: true, RunningBatch: running}, SLO: &SLO{Limit: limit}}
	for _, size := range sizes {
		latency := 1 + float64(size)/10
		served := float64(size) / latency
		r.Latencies = append(r.Latencies, Point{
			BatchSize: size, Valid: true, LatencyMean: &latency, Throughput: &served,
			Ranges: map[Figure][2]float64{MeanLatency: {latency / 2, latency * 2}, Throughput: {served / 2, served * 2}},
		})
	}
	r.Derive()
	return r
}

func TestAPredictionsAnswerIsReadAtBothEndsOfItsRange(t *testing.T) {
	r := predictedLine(4, 1000, 1, 16, 128)
	for name, pair := range map[string][2]float64{
		"batch size": {*r.SLO.BatchSize, 30}, "throughput": {*r.SLO.Throughput, 30.0 / 4},
		"slow end": {r.SLO.Interval[0], 10.0 / 4}, "fast end": {r.SLO.Interval[1], 70.0 / 4}, "throughput_3p7s": {*r.Throughput3p7s, 7.3},
	} {
		if math.Abs(pair[0]-pair[1]) > 1e-9 {
			t.Errorf("the %s is %g, want %g", name, pair[0], pair[1])
		}
	}
	if answer := predictedLine(2, 1000, 1, 16).SLO; answer.Interval[0] != 0 {
		t.Errorf("the slow end misses the limit at any load, and serves %g", answer.Interval[0])
	}
	if answer := predictedLine(1, 1000, 1, 16).SLO; answer.Throughput != nil || answer.Interval != nil || answer.Reason == "" {
		t.Errorf("no load is within the limit, and the answer is %+v", answer)
	}
	if answer := predictedLine(9, 1000, 1, 10).SLO; answer.Throughput != nil || *answer.AtLeast != 5 {
		t.Errorf("no point reaches the limit, and the answer is %+v", answer)
	}
	if answer := predictedLine(9, 10, 1, 10, 20).SLO; answer.Binding != BoundByPeak || *answer.BatchSize != 10 {
		t.Errorf("the server runs ten at once, and the answer is %+v", answer)
	}
}

func TestAPredictionIsJudgedAgainByItsPoints(t *testing.T) {
	run := Run{Record: *predictedLine(4, 1000, 1, 16, 128)}
	if run.JudgeAgain(Limits{MeanLatency: 3}); math.Abs(*run.Record.SLO.BatchSize-20) > 1e-9 {
		t.Errorf("3 s are reached at batch size %g, want 20", *run.Record.SLO.BatchSize)
	}
	if run.JudgeAgain(Limits{"latency_p99": 30}); run.Record.SLO.Throughput != nil || run.Record.SLO.AtLeast != nil {
		t.Error("a percentile was judged by the mean")
	}
}
