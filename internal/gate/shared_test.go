package gate

import (
	"errors"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
)

func TestARunOnASharedCardComparesWithNone(t *testing.T) {
	free, shared := &results.Record{}, &results.Record{Environment: results.Environment{SharedGPU: true}}
	for _, sides := range [][2]*results.Record{{free, shared}, {shared, free}, {shared, shared}} {
		if err := checkComparable(sides[0], sides[1], nil); !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), "another process") {
			t.Errorf("got %v", err)
		}
		if err := checkComparable(sides[0], sides[1], []string{"gpu"}); err != nil {
			t.Errorf("when allowed: %v", err)
		}
	}
}
