package workload

import (
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"
)

func TestLengthsHaveTheStatedMeanAndSpread(t *testing.T) {
	// A log-normal is below its mean with the chance Φ(σ/2), where σ² = ln(1 + spread²).
	for _, c := range []struct {
		shape             string
		spread, belowMean float64
	}{{"normal", 0.3, 0.5}, {"lognormal", 0.5, 0.593}, {"lognormal", 1, 0.661}} {
		w, _ := start(t, Spec{InputTokens: 1000, OutputTokens: 200, InputSpread: c.spread, OutputSpread: c.spread, Lengths: c.shape}, SourceOptions{})
		longestInput, longestOutput := w.Longest()
		var inputs, outputs []float64
		below := 0.0
		for i := range 40_000 {
			size := w.spec.size(i, 0)
			if size.input < 1 || size.input > longestInput || size.output > longestOutput {
				t.Fatalf("%+v is out of bounds", size)
			}
			if inputs, outputs = append(inputs, float64(size.input)), append(outputs, float64(size.output)); size.input < 1000 {
				below += 1.0 / 40_000
			}
		}
		for want, drawn := range map[float64][]float64{1000: inputs, 200: outputs} {
			mean, deviation := stat.MeanStdDev(drawn, nil)
			near(t, c.shape+" mean", &mean, want, 0.015*want)
			near(t, c.shape+" deviation", &deviation, c.spread*want, 0.03*c.spread*want)
		}
		near(t, c.shape+" share below the mean", &below, c.belowMean, 0.012)
	}
}

func TestSpreadThatCannotBeMetIsRefused(t *testing.T) {
	_, err := Load(Spec{InputTokens: 1000, OutputTokens: 10, InputSpread: 0.8, Lengths: "normal"})
	if err == nil || !strings.Contains(err.Error(), "cannot have a mean of 1000 and a standard deviation of 800; change --input-spread (workload.input_spread)") {
		t.Error(err)
	}
}
