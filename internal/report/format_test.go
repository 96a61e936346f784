package report

import "testing"

func TestAnIntervalShowsItsWidth(t *testing.T) {
	for ends, want := range map[[2]float64]string{
		{0.6557, 0.6563}: "0.6557 to 0.6563", {1.344, 1.356}: "1.344 to 1.356", {4.19, 4.45}: "4.19 to 4.45", {2000.2, 2000.9}: "2000.2 to 2000.9", {2, 2}: "2.00 to 2.00",
	} {
		if got := intervalText(ends[0], ends[1]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
