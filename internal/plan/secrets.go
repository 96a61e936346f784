package plan

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/publish/s3"
)

// hiddenValues are the scenario's, as they are sent.
func (p Plan) hiddenValues() (values []secret.Value) {
	sent := *p.Scenario
	sent.Workload.Headers, sent.Deploy.Env = p.Load.Headers, p.Env
	for _, hidden := range sent.Hidden() {
		values = append(values, secret.Value(hidden))
	}
	for _, class := range p.Load.Classes {
		values = append(values, class.hiddenValues()...)
	}
	return values
}

// Secrets includes keys that the run does not use, since a server of ours can read their files. more are further keys.
func (p Plan) Secrets(more ...string) secret.Set {
	var used secret.Finder
	for name, value := range p.Given.Variables {
		used.Named(name, strings.TrimSpace(value))
	}
	keys := slices.Concat(slices.Collect(maps.Values(p.Given.GraderKeys)), s3.StoredKeys(), []string{hub.StoredToken()}, more)
	all := secret.NewSet(slices.Concat(p.hiddenValues(), used.Found, secret.OwnKeys(), secret.Keys(keys...))...)
	s, setup := p.Scenario, p.Setup()
	for i, class := range p.Load.Classes {
		all = all.Sparing(s.Workload.Mix[i].Name, s.Workload.Mix[i].Model, class.Scenario.Workload.Dataset)
	}
	return all.Sparing(append([]string{s.Name, s.Model, s.ModelName, s.Workload.Dataset, s.Workload.Trace, setup.Variant, setup.URL}, p.Given.Names...)...)
}

// checkSecrets refuses a key that cannot be sent, and a stand-in for one.
func (p Plan) checkSecrets() error {
	s := p.Scenario
	if err := secret.CheckFingerprintKey(); err != nil {
		return failure.Input("%w", err)
	}
	isControl := func(r rune) bool { return unicode.IsControl(r) && r != '\t' }
	for name, value := range p.Load.Headers {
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
		example := ""
		if slices.Contains(missing, secret.MixKey) {
			example = `. For a mix in a file, write --set "workload.mix=$(cat FILE)"`
		}
		return failure.Input("the scenario was stored without its secrets; give %s again, with --set KEY=VALUE or its own flag, or name the original scenario%s",
			strings.Join(missing, ", "), example)
	}
	return nil
}

// CheckHiddenValues lets a credential be renewed. Any other hidden value may be a setting.
func (p Plan) CheckHiddenValues(stored map[string]string, dir string) (notes []string, err error) {
	now := secret.Fingerprints(p.hiddenValues())
	for _, label := range slices.Sorted(maps.Keys(now)) {
		switch was := stored[label]; {
		case was == "" || was == now[label] || secret.IsCredential(label):
		case secret.Comparable(was, now[label]):
			return nil, failure.Input("the hidden value of %s differs from that of %s, so new figures would not belong in that run; start a new one", label, dir)
		default:
			notes = append(notes, fmt.Sprintf("The hidden value of %s could not be compared with the one that the run began with, whose fingerprint has another key.", label))
		}
	}
	return notes, nil
}
