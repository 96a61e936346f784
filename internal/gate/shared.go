package gate

import (
	"cmp"
	"slices"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
)

// checkCardsWereFree refuses even two runs that both shared a card, since nothing shows that they lost as much of it.
func checkCardsWereFree(allowed []string, records ...*results.Record) error {
	for _, r := range records {
		if r.Environment.SharedGPU && !slices.Contains(allowed, "gpu") {
			return failure.Input("the runs cannot be compared: another process used the GPU of %s; measure it again on a free GPU, or give --allow-difference gpu",
				cmp.Or(r.SubmissionID, "one of them"))
		}
	}
	return nil
}
