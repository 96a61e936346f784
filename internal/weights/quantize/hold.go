package quantize

import (
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Hold keeps Entry.Remove from the folder of a model until release, or the end of this process.
// A folder that takes no lock is used without one.
func Hold(model string) (release func()) {
	if info, err := os.Stat(model); err == nil && !info.IsDir() {
		model = filepath.Dir(model)
	}
	lock := lockOnFolder(model)
	_ = lock.RLock()
	return func() { _ = lock.Close() }
}

func lockOnFolder(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }
