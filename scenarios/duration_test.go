package scenarios

import (
	"testing"
	"time"
)

func FuzzParseDuration(f *testing.F) {
	for _, seed := range []string{"20", "20s", "1m30s", "1 Min 30 sec", "500 ms", "1,5s", "00:01:30", ".5", "9999999999999h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDuration(text)
		if want, goErr := time.ParseDuration(text); goErr == nil && (err != nil || got != want) {
			t.Errorf("got %v, %v; Go reads %v", got, err, want)
		}
		if again, againErr := ParseDuration(got.String()); err == nil && (againErr != nil || again != got) {
			t.Errorf("%v reads back as %v, %v", got, again, againErr)
		}
	})
}
