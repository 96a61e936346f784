package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/servebench/servebench/internal/measure"
	"github.com/servebench/servebench/internal/scoring"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// sibling is a run of a matrix, as another sees it that has it for its baseline.
type sibling struct {
	variant string
	// run is nil if it never got a folder.
	run *results.Run
	// ended is closed once the run has no more use for its cards.
	ended chan struct{}
}

// baselinesOf gives the index of the variant that each cell names on its own card, or -1.
func baselinesOf(cells []*scenarios.Scenario, cards int) []int {
	baselines := make([]int, len(cells))
	for i, cell := range cells {
		baselines[i] = -1
		for j := i % cards; j < len(cells) && cell.Score.Sibling() != ""; j += cards {
			if cells[j].Variants[0].Name == cell.Score.Sibling() {
				baselines[i] = j
			}
		}
	}
	return baselines
}

// baselinesFirst keeps the cells' order, but that none comes before its baseline.
func baselinesFirst(baselines []int) (order []int) {
	var place func(int)
	place = func(i int) {
		if i >= 0 && !slices.Contains(order, i) {
			place(baselines[i])
			order = append(order, i)
		}
	}
	for i := range baselines {
		place(i)
	}
	return order
}

// compareWith puts the sibling's folder in place of its name, so that the stored scenario can be resumed on its own.
func (p *prepared) compareWith(baseline *sibling) (err error) {
	if baseline.run == nil {
		return fmt.Errorf("its baseline, the variant %s, did not start; mend that first", baseline.variant)
	}
	p.baseline = baseline
	if p.plan, err = p.plan.WithBaseline(baseline.run); err == nil {
		p.scorer, err = scoring.New(p.plan, p.progress)
	}
	return err
}

// awaitBaseline comes before the deployment, since the two may need the same cards.
func (s *Session) awaitBaseline(ctx context.Context) error {
	if s.baseline == nil {
		return nil
	}
	s.progress.Say("waiting for its baseline, " + s.baseline.variant)
	select {
	case <-s.baseline.ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// checkScored accepts a run that went on to miss a requirement, since its tokens are whole.
func (b *sibling) checkScored(candidateDir string) error {
	stored, err := results.Open(b.run.Dir)
	if err != nil {
		return fmt.Errorf("its baseline, the variant %s: %w", b.variant, err)
	}
	if slices.ContainsFunc(stored.Record.Stages, func(s results.Stage) bool { return s.Name == measure.Score && s.Status == results.StageOK }) {
		return nil
	}
	return fmt.Errorf("fidelity was not measured: the baseline, the variant %s, failed before it had stored its tokens; "+
		"mend that, and run bench run --resume on %s and then on %s", b.variant, b.run.Dir, candidateDir)
}
