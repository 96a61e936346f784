package pipeline

import (
	"context"
	"os"
	"runtime/debug"
	"sync"
)

// softMemoryLimit keeps the collector from doubling what the headers of 100,000 experts take.
const softMemoryLimit = 200 << 20

// sparing counts the stages under the limit, which is the whole process's.
var sparing struct {
	sync.Mutex
	stages int
	before int64
}

// sparingMemory runs a stage that reads weights under the soft limit, unless the user has set one.
// The limit must not outlast it: with thousands of streams the collector would never rest.
func sparingMemory(run func(context.Context) error) func(context.Context) error {
	if os.Getenv("GOMEMLIMIT") != "" {
		return run
	}
	return func(ctx context.Context) error {
		sparing.Lock()
		if sparing.stages++; sparing.stages == 1 {
			sparing.before = debug.SetMemoryLimit(softMemoryLimit)
		}
		sparing.Unlock()
		defer func() {
			sparing.Lock()
			defer sparing.Unlock()
			if sparing.stages--; sparing.stages == 0 {
				debug.SetMemoryLimit(sparing.before)
			}
		}()
		return run(ctx)
	}
}
