package runstore

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/servebench/servebench/results"
)

const reportFile = "report.html"

// linkReport shows a run's variant in the listing of the folder of runs, as fp8.model_v2.html. The run's own folder keeps
// its name, and the link's matches neither runs/*/ nor runs/model_v*. Some file systems have no links, so there is no error.
func linkReport(run *results.Run) {
	variant, id := run.Record.Setup.Variant, run.Record.SubmissionID
	if variant == "" || strings.ContainsAny(variant, `/\`) || filepath.Base(run.Dir) != id {
		return
	}
	_ = os.Symlink(filepath.Join(id, reportFile), filepath.Join(filepath.Dir(run.Dir), variant+"."+id+".html"))
}

// unlinkEarlier removes the link of a deleted run whose id a new one has taken.
func unlinkEarlier(parent, id string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), "."+id+".html") {
			continue
		}
		link := filepath.Join(parent, entry.Name())
		if to, _ := os.Readlink(link); to == filepath.Join(id, reportFile) {
			_ = os.Remove(link)
		}
	}
}
