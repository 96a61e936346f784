package contrast

import (
	"math"
	"testing"
)

func TestBoundsAgreeWithTheTextbook(t *testing.T) {
	// Student's sleep data. R's t.test gives t = 4.0621 paired, and t = 1.8608 on 17.776 degrees of freedom unpaired.
	one := []float64{0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0, 2}
	other := []float64{1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4}
	p, u := paired(one, other), unpaired(one, other)
	for want, got := range map[float64]float64{
		4.0621: p.Worse / p.StdErr, 0.7001: p.Worse - p.Margin(0.025), 1.8608: u.Worse / u.StdErr, 17.7765: u.Freedom,
	} {
		if math.Abs(got-want) > 1e-4 {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
