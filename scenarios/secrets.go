package scenarios

import (
	"cmp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/secret"
)

// Secrets returns the secret values in the scenario, its variants and its cards,
// longest first, so that replacing them in order leaves no part of one behind.
func (s *Scenario) Secrets() []string {
	var r redactor
	r.scenario(s.clone())
	slices.SortFunc(r.Found, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(r.Found)
}

// redactor replaces secrets and remembers them.
type redactor struct{ secret.Finder }

func (r *redactor) scenario(s *Scenario) {
	for _, address := range []*string{
		&s.Model, &s.Deploy.URL, &s.Deploy.DCGMURL, &s.Publish.S3, &s.Deploy.Kubernetes.Bucket, &s.Deploy.Kubernetes.S3Endpoint,
		&s.Workload.Dataset, &s.Workload.Trace, &s.RewardModel.URL, &s.Score.Judge.URL, &s.Score.Against, &s.Score.Dataset,
	} {
		*address = r.URLs(*address)
	}
	for _, arguments := range [][]string{s.Deploy.Args, s.Deploy.Launcher, s.Deploy.Command, s.Quantize.Command} {
		r.Arguments(arguments)
	}
	for _, values := range []map[string]string{s.Deploy.Env, s.Workload.Headers} {
		for name, value := range values {
			values[name] = r.Named(name, value)
		}
	}
	for i, address := range s.Deploy.Replicas {
		s.Deploy.Replicas[i] = r.URLs(address)
	}
	r.freeForm(s.Deploy.Kubernetes.Patch)
	r.body("", s.Workload.ExtraBody)
	for _, set := range s.sets() {
		*set = rewrite(*set, r.scenario)
	}
}

// body hides the fields with a secret's name and the secrets in URLs, at any depth.
func (r *redactor) body(name string, value any) any {
	switch value := value.(type) {
	case string:
		if secret.IsName(name) {
			return r.Take(value)
		}
		return r.URLs(value)
	case map[string]any:
		for field, child := range value {
			value[field] = r.body(field, child)
		}
	case []any:
		for i, child := range value {
			value[i] = r.body(name, child)
		}
	}
	return value
}

// freeForm searches a Kubernetes patch: containers' env and args, and URLs.
func (r *redactor) freeForm(value any) any {
	switch value := value.(type) {
	case string:
		return r.Text(value)
	case map[string]any:
		name, _ := value["name"].(string)
		for field, child := range value {
			if text, ok := child.(string); ok && field == "value" {
				value[field] = r.Named(name, text)
			} else if field == "annotations" {
				value[field] = r.body("", child)
			} else {
				value[field] = r.freeForm(child)
			}
		}
	case []any:
		arguments := make([]string, len(value))
		for i, child := range value {
			arguments[i], _ = child.(string)
		}
		r.Arguments(arguments)
		for i, child := range value {
			if _, ok := child.(string); ok {
				value[i] = arguments[i]
			} else {
				value[i] = r.freeForm(child)
			}
		}
	}
	return value
}
