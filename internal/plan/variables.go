package plan

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/scenarios"
)

// expansion holds the headers and the server's variables as they are sent.
type expansion struct {
	headers, env map[string]string
	// used are this process's variables that went into them, which a Job gets.
	used map[string]string
	err  error
}

var variableReference = regexp.MustCompile(`\$\{[A-Za-z_]\w*\}`)

// expand looks in given before this process's variables.
func expand(s *scenarios.Scenario, given map[string]string) expansion {
	e := expansion{used: map[string]string{}}
	lookup := func(name string) string {
		e.used[name] = cmp.Or(given[name], os.Getenv(name))
		return e.used[name]
	}
	all := func(key string, values map[string]string) map[string]string {
		values = maps.Clone(values)
		for _, name := range slices.Sorted(maps.Keys(values)) {
			var err error
			if values[name], err = secret.Expand(values[name], lookup); err != nil {
				e.err = cmp.Or(e.err, failure.Input("%s.%s %w", key, name, err))
			}
		}
		return values
	}
	e.headers, e.env = all("workload.headers", s.Workload.Headers), all("deploy.env", s.Deploy.Env)
	return e
}

// unexpanded names each ${NAME} where nothing fills it in. A command may be a shell's, so it is left out.
func unexpanded(s *scenarios.Scenario) (notes []string) {
	for _, key := range []string{"deploy.args", "deploy.url", "deploy.replicas", "reward_model.url", "score.judge.url", "workload.extra_body"} {
		setting, _ := s.OverrideOf(key)
		if use := variableReference.FindString(setting.Value); use != "" && (key != "deploy.args" || s.Deploy.Engine != "command") {
			notes = append(notes, fmt.Sprintf("%s has %s, which is sent as typed. Only headers and deploy.env take variables.", key, use))
		}
	}
	return notes
}
