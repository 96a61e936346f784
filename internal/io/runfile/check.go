package runfile

import (
	"fmt"

	"github.com/servebench/servebench/results"
)

// CheckSamples reports a point whose stored samples are unreadable, or fewer than it was made from.
func CheckSamples(run *results.Run, point *results.Point) error {
	found := 0
	for _, window := range point.Windows {
		for _, err := range run.Samples(window.Series) {
			if found++; err != nil {
				return err
			}
		}
	}
	if found < point.Sent && len(point.Windows) > 0 {
		return fmt.Errorf("only %d of its %d samples are left", found, point.Sent)
	}
	return nil
}
