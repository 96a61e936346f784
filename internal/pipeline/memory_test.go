package pipeline

import (
	"context"
	"runtime/debug"
	"testing"
)

func TestTheMemoryLimitLastsUntilTheLastStageEnds(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	limit := func() int64 { return debug.SetMemoryLimit(-1) }
	before, during := limit(), int64(0)
	_ = sparingMemory(func(ctx context.Context) error {
		err := sparingMemory(func(context.Context) error { return nil })(ctx)
		during = limit()
		return err
	})(t.Context())
	if during != 200<<20 || limit() != before {
		t.Errorf("the limit was %d, then %d, then %d", before, during, limit())
	}
}
