package timespan

import (
	"testing"
	"time"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"20", "20s", "1m30s", "1 Min 30 sec", "500 ms", "1,5s", "00:01:30", ".5", "9999999999999h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Parse(text)
		if want, goErr := time.ParseDuration(text); goErr == nil && (err != nil || got != want) {
			t.Errorf("got %v, %v; Go reads %v", got, err, want)
		}
		if again, againErr := Parse(got.String()); err == nil && (againErr != nil || again != got) {
			t.Errorf("%v reads back as %v, %v", got, again, againErr)
		}
	})
}

func TestParse(t *testing.T) {
	for text, milliseconds := range map[string]time.Duration{
		"20": 20_000, "3.7": 3700, "20s": 20_000, "1m30s": 90_000, "500 ms": 500, " 2 Min 5 sec": 125_000, "0": 0,
	} {
		if got, err := Parse(text); err != nil || got != milliseconds*time.Millisecond {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "3,7", "1 5s", "1m30", "1:30", "NaN", "inf", "99999999999"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}
