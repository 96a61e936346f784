package scenarios

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/servebench/servebench/internal/target/kind"
)

// HubPrefix begins the name of a dataset on the Hugging Face Hub.
const HubPrefix = "hf:"

// OnHub tells such a dataset from a file.
func OnHub(dataset string) bool { return strings.HasPrefix(dataset, HubPrefix) }

// resolvePaths makes the scenario's paths absolute, and those in its variants and cards.
func (s *Scenario) resolvePaths() {
	s.absolutize(s.Deploy.Target, s.Variants, s.folderOf)
	for owner, set := range s.sets() {
		target := s.Deploy.Target
		rewrite(*set, func(changed *Scenario) { target = cmp.Or(changed.Deploy.Target, target) })
		*set = rewrite(*set, func(changed *Scenario) {
			changed.absolutize(target, s.Variants, func(path string) string { return s.folderOf(join(owner, path)) })
		})
	}
}

// folderOf returns the folder that the key's value is relative to; "" is the current one.
func (s *Scenario) folderOf(path string) string {
	if s.origins.of(path).file == commandLine {
		return ""
	}
	return s.dir
}

// absolutize knows which keys are paths.
func (s *Scenario) absolutize(target string, variants []Variant, folderOf func(path string) string) {
	// An attached server may well call its model ./model.gguf.
	if folder := folderOf("model"); !kind.Of(strings.ToLower(target)).Attached && isLocalModel(s.Model, folder) {
		s.Model = absolute(s.Model, folder)
	}
	s.Workload.Dataset = absolute(s.Workload.Dataset, folderOf("workload.dataset"))
	s.Score.Dataset = absolute(s.Score.Dataset, folderOf("score.dataset"))
	if variantIndex(variants, s.Score.Against) < 0 {
		s.Score.Against = absolute(s.Score.Against, folderOf(againstKey))
	}
	s.Workload.Trace = absolute(s.Workload.Trace, folderOf("workload.trace"))
	s.Deploy.Kubernetes.RunnerBinary = absolute(s.Deploy.Kubernetes.RunnerBinary, folderOf("deploy.kubernetes.runner_binary"))
	s.Deploy.WorkDir = absolute(s.Deploy.WorkDir, folderOf("deploy.work_dir"))
	s.Deploy.SSH.Binary = absolute(s.Deploy.SSH.Binary, folderOf("deploy.ssh.binary"))
	s.Deploy.CACert = absolute(s.Deploy.CACert, folderOf("deploy.ca_cert"))
	s.absolutizeMix(folderOf(mixKey))
}

// isLocalModel tells a path from a Hub repo: org/name is a path only if that folder exists.
func isLocalModel(model, folder string) bool {
	if strings.HasPrefix(model, ".") || strings.HasPrefix(model, "~/") || strings.EqualFold(filepath.Ext(model), ".gguf") {
		return true
	}
	info, err := os.Stat(absolute(model, folder))
	return err == nil && info.IsDir()
}

// absolute leaves a path as it is when the home or current folder is unknown; opening it then says why.
func absolute(path, folder string) string {
	if path == "" || filepath.IsAbs(path) || OnHub(path) || strings.Contains(path, "://") {
		return path
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if full, err := filepath.Abs(filepath.Join(folder, path)); err == nil {
		return full
	}
	return path
}
