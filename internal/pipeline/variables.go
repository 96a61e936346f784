package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/scenarios"
)

// expansion holds the headers and the server's variables as they are sent. The scenario keeps each ${NAME}, and is stored so.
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

// checkSecrets refuses a key that cannot be sent, and a stand-in for one.
func (j *job) checkSecrets() error {
	s := j.scenario
	if err := secret.CheckFingerprintKey(); err != nil {
		return failure.Input("%w", err)
	}
	if j.expanded.err != nil {
		return j.expanded.err
	}
	isControl := func(r rune) bool { return unicode.IsControl(r) && r != '\t' }
	for name, value := range j.expanded.headers {
		if strings.ContainsFunc(value, isControl) {
			return failure.Input("the variable in workload.headers.%s holds a line break or another control character", name)
		}
	}
	for _, address := range append([]string{s.Deploy.URL}, s.Deploy.Replicas...) {
		if key := secret.KeyFor(address, os.Getenv); address != "" && strings.ContainsFunc(key.Value, unicode.IsControl) {
			return failure.Input("%s holds a line break or another control character; set it to the key alone", key.Variable)
		}
	}
	var missing []string
	for key, stored := range settingsOf(s) {
		if given, _ := s.OverrideOf(key); strings.Contains(given.Value, secret.Redacted) && secret.MayHide(key, stored) {
			missing = append(missing, key)
		}
	}
	if slices.Sort(missing); len(missing) > 0 {
		return failure.Input("the scenario was stored without its secrets; give %s again, with --set KEY=VALUE or its own flag, or name the original scenario",
			strings.Join(missing, ", "))
	}
	return nil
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
