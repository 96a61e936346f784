package main

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/servebench/servebench/internal/predict/workspace"
)

func TestTheShippedWorkspaceIsTheFitAndGivesVLLMsCapacity(t *testing.T) {
	shared := os.Getenv("BENCH_SHARED_DATA")
	if shared == "" {
		t.Skip("needs the measurements, under BENCH_SHARED_DATA")
	}
	accounts, err := readAccounts(filepath.Join(shared, "gpu-measurements"))
	if err != nil {
		t.Fatal(err)
	}
	for i, value := range fitWorkspace(accounts) {
		if math.Abs(value/workspace.Fitted[i]-1) > 0.01 {
			t.Errorf("constant %d is %g, and the fit gives %g; run make fit", i, workspace.Fitted[i], value)
		}
	}
	var shipped errorsOf
	for _, a := range accounts {
		fit := a.model.Fit(h100, a.demand)
		shipped.add(float64(fit.KVTokens), a.tokens)
		if !fit.Fits {
			t.Errorf("%s started, and is refused: %s", a.name, fit.Problem)
		}
	}
	c := checkMemory(accounts)
	c.print(t.Output())
	if all := c[kvCapacity]; len(all.sizes) != 61 || all.mean() > 0.05 || shipped.mean() > all.mean() {
		t.Errorf("%d rows have a mean error of %g, and of %g as shipped", len(all.sizes), all.mean(), shipped.mean())
	}
}
