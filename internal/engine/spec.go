package engine

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/host/process"
)

// Spec says what to serve, and for how much load.
type Spec struct {
	Engine    string
	ModelPath string // a GGUF file or a folder
	ModelName string // the name to serve it under
	Revision  string // of ModelPath, when that is a Hub repo for the engine to download

	Card     gpu.Card // zero when none is named
	GPUCount int      // cards that serve the model together, by tensor parallelism
	Devices  []string // the UUIDs of this machine's cards that the server may use

	Args     []string // follow the engine's own arguments
	Launcher []string // precedes them, in place of the engine's program
	Command  []string // the server of the engine "command"
	Env      map[string]string
	Dir      string // the server's working folder

	MaxBatchSize, BestOf            int
	MaxInputTokens, MaxOutputTokens int
	PrefixCache                     bool // the workload repeats prefixes on purpose
	SpareTokens                     int  // room for images and tools, whose tokens are not known
	ModelContext                    int  // the most tokens that the model allows; zero if unknown
	Model                           Traits

	// Inputs above zero is the texts that each request has embedded, or with Reranks, ranked.
	Inputs  int
	Reranks bool

	ReadyTimeout time.Duration // zero means ten minutes
}

// Traits are what an engine's arguments must know of the model.
type Traits struct {
	// Family is the architecture, or the model's name where that is not known.
	Family string
	// LinearAttention is set for a model that mixes it with full attention.
	LinearAttention bool
	// Mistral is set where the source may also come in Mistral's own format.
	Mistral bool
}

// OwnKey is the API key that the arguments or variables give to the server, if any.
func (s Spec) OwnKey() string {
	arguments := slices.Concat(s.Command, s.Args)
	for i, argument := range arguments {
		if key, found := strings.CutPrefix(argument, "--api-key="); found {
			return key
		}
		if argument == "--api-key" && i+1 < len(arguments) {
			return arguments[i+1]
		}
	}
	return cmp.Or(s.Env["VLLM_API_KEY"], s.Env["LLAMA_API_KEY"])
}

// RunWord finds the run of `docker run`, `podman run` or `nerdctl run`, or gives -1.
func RunWord(launcher []string) (client string, index int) {
	for i, word := range launcher {
		if name := filepath.Base(word); process.IsContainerClient(name) {
			if after := slices.Index(launcher[i:], "run"); after > 0 && !slices.Contains(launcher[i:i+after], "compose") {
				return name, i + after
			}
		}
	}
	return "", -1
}

// IsContainerLauncher reports a launcher that starts a container.
func IsContainerLauncher(launcher []string) bool {
	_, index := RunWord(launcher)
	return index >= 0
}
