package main

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/servebench/servebench/internal/predict/cost"
)

func TestTheShippedConstantsAreTheFitAndKeepTheirStatedErrors(t *testing.T) {
	shared := os.Getenv("BENCH_SHARED_DATA")
	if shared == "" {
		t.Skip("needs the measurements, under BENCH_SHARED_DATA")
	}
	rows, err := readRows(filepath.Join(shared, "gpu-measurements"))
	if err != nil {
		t.Fatal(err)
	}
	without := leaveOut(rows, func(r *row) string { return r.model })
	fresh, shipped := describe(fit(rows), rows, without), cost.Fitted()
	for i, value := range append(fresh.Constants.Values(), &fresh.DenseError, &fresh.SparseError) {
		if stored := *append(shipped.Constants.Values(), &shipped.DenseError, &shipped.SparseError)[i]; math.Abs(*value/stored-1) > 0.02 {
			t.Errorf("constant %d is %g, and the fit gives %g; run make fit", i, stored, *value)
		}
	}
	c := check(rows, without)
	c.print(t.Output())
	if all := c[allRows]; len(all.sizes) != 585 || all.mean() > 0.14 || all.coverage() < 0.85 {
		t.Errorf("%d rows have a mean error of %g, and %g of the ranges hold", len(all.sizes), all.mean(), all.coverage())
	}
	if refitted := c[calibrated].mean(); refitted > 0.9*c["current engines"].mean() {
		t.Errorf("calibrating leaves an error of %g", refitted)
	}
}
