package scenarios

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Redacted stands in for a secret in Marshal's output.
const Redacted = "REDACTED"

var (
	camelHump = regexp.MustCompile(`([a-z])([A-Z])`)
	separator = regexp.MustCompile(`[^a-z0-9]+`)
	// Names are matched as lower-case words joined by -. The last word decides,
	// which keeps max-tokens, tokenizer and api-key-file out.
	secretName = regexp.MustCompile(`(token|secret|password|passwd|passphrase|(api|access|secret)-?keys?(-id)?|credentials?|authorization|authentication|cookie|signature|(^|-)(key|auth|pass|pwd|pat|jwt|sig|bearer|hft))(-\d+)?$`)
	// publicName matches switches and the tokens of a vocabulary.
	publicName  = regexp.MustCompile(`(^|-)(no|use|disable|enable|per|(eos|bos|pad|unk|stop|max|first)-token)(-|$)`)
	publicValue = regexp.MustCompile(`(?i)^(|0|1|true|false|\{[a-z_]+\}|` + Redacted + `)$`)

	credentials = regexp.MustCompile(`(://)([^/?\s]*)@`)
	queryValue  = regexp.MustCompile(`([?&])([^=&#\s]+)=([^&#\s]*)`)
	// These find secrets inside one argument: a script for sh -c, NAME=value, a header or JSON.
	embedded = []*regexp.Regexp{
		regexp.MustCompile(`(?:^|[\s=])([\w-]+)[=]("[^"]*"|'[^']*'|[^\s=]\S*)`),
		regexp.MustCompile(`(?:^|\s)(--[\w-]+)\s+("[^"]*"|'[^']*'|[^\s-]\S*)`),
		regexp.MustCompile(`"([\w-]+)"\s*:\s*("[^"]*")`),
		regexp.MustCompile(`^([\w-]+):\s*(.+)$`),
	}
)

// Secrets returns the secret values in the scenario, its variants and its cards,
// longest first, so that replacing them in order leaves no part of one behind.
func (s *Scenario) Secrets() []string {
	var r redactor
	r.scenario(s.clone())
	slices.SortFunc(r.found, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(r.found)
}

// redactor replaces secrets and remembers them.
type redactor struct{ found []string }

func (r *redactor) scenario(s *Scenario) {
	for _, address := range []*string{
		&s.Model, &s.Deploy.URL, &s.Deploy.DCGMURL, &s.Publish.S3, &s.Deploy.Kubernetes.Bucket, &s.Deploy.Kubernetes.S3Endpoint,
		&s.Workload.Dataset, &s.Workload.Trace, &s.RewardModel.URL, &s.Score.Judge.URL, &s.Score.Against, &s.Score.Dataset,
	} {
		*address = r.urls(*address)
	}
	for _, arguments := range [][]string{s.Deploy.Args, s.Deploy.Launcher, s.Deploy.Command, s.Quantize.Command} {
		r.arguments(arguments)
	}
	for _, values := range []map[string]string{s.Deploy.Env, s.Workload.Headers} {
		for name, value := range values {
			values[name] = r.named(name, value)
		}
	}
	for i, address := range s.Deploy.Replicas {
		s.Deploy.Replicas[i] = r.urls(address)
	}
	r.freeForm(s.Deploy.Kubernetes.Patch)
	r.body(s.Workload.ExtraBody)
	for _, set := range s.sets() {
		*set = rewrite(*set, r.scenario)
	}
}

// body hides the fields with a secret's name, at any depth.
func (r *redactor) body(fields map[string]any) {
	for name, value := range fields {
		switch value := value.(type) {
		case string:
			if isSecretName(name) {
				fields[name] = r.hide(value)
			}
		case map[string]any:
			r.body(value)
		}
	}
}

func isSecretName(name string) bool {
	name = separator.ReplaceAllString(strings.ToLower(camelHump.ReplaceAllString(name, "$1-$2")), "-")
	return secretName.MatchString(name) && !publicName.MatchString(name)
}

func (r *redactor) note(secrets ...string) {
	for _, secret := range secrets {
		if !publicValue.MatchString(secret) {
			r.found = append(r.found, secret)
		}
	}
}

// hide notes a secret, and the parts of it that a log may show alone.
func (r *redactor) hide(secret string) string {
	if publicValue.MatchString(secret) {
		return secret
	}
	secret = strings.Trim(secret, `"' `)
	r.note(secret)
	if _, afterScheme, ok := strings.Cut(secret, " "); ok && !strings.Contains(afterScheme, " ") {
		r.note(afterScheme)
	}
	if parts := strings.Split(secret, ","); !slices.ContainsFunc(parts, func(part string) bool { return len(part) < 6 }) {
		r.note(parts...)
	}
	return Redacted
}

func (r *redactor) named(name, value string) string {
	if isSecretName(name) || strings.HasPrefix(strings.ToLower(value), "bearer ") {
		return r.hide(value)
	}
	return r.text(value)
}

// urls works on the text, since a URL that does not parse may still hold a password.
func (r *redactor) urls(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	text = credentials.ReplaceAllStringFunc(text, func(match string) string {
		written := credentials.FindStringSubmatch(match)[2]
		user, password, _ := strings.Cut(written, ":")
		if secret := cmp.Or(password, user); secret != Redacted {
			basic := unescape(url.PathUnescape, user) + ":" + unescape(url.PathUnescape, password)
			r.note(written, secret, unescape(url.PathUnescape, secret), base64.StdEncoding.EncodeToString([]byte(basic)))
		}
		return "://" + Redacted + "@"
	})
	return queryValue.ReplaceAllStringFunc(text, func(match string) string {
		parts := queryValue.FindStringSubmatch(match)
		if name := unescape(url.QueryUnescape, parts[2]); !isSecretName(name) && name != "code" {
			return match
		}
		r.note(unescape(url.QueryUnescape, parts[3]))
		return parts[1] + parts[2] + "=" + r.hide(parts[3])
	})
}

func unescape(decode func(string) (string, error), text string) string {
	if plain, err := decode(text); err == nil {
		return plain
	}
	return text
}

func (r *redactor) text(text string) string {
	text = r.urls(text)
	for _, pattern := range embedded {
		text = pattern.ReplaceAllStringFunc(text, func(match string) string {
			parts := pattern.FindStringSubmatch(match)
			if !isSecretName(parts[1]) {
				return match
			}
			return strings.TrimSuffix(match, parts[2]) + r.hideQuoted(parts[2])
		})
	}
	return text
}

func (r *redactor) hideQuoted(value string) string {
	if bare := strings.Trim(value, `"'`); bare != "" && value[0] == value[len(value)-1] && bare != value {
		return value[:1] + r.hide(bare) + value[:1]
	}
	return r.hide(value)
}

func (r *redactor) arguments(arguments []string) {
	var flag string // the secret flag whose value comes next
	for i, argument := range arguments {
		name, value, hasValue := strings.Cut(argument, "=")
		switch {
		case flag != "" && !strings.HasPrefix(argument, "--"):
			arguments[i] = r.hide(argument)
			// vLLM's --api-key takes several.
			if flag != "--api-key" || i+1 < len(arguments) && strings.HasPrefix(arguments[i+1], "-") {
				flag = ""
			}
			continue
		case hasValue && !strings.ContainsAny(name, " ?"):
			arguments[i] = name + "=" + r.named(name, value)
		default:
			arguments[i] = r.text(argument)
		}
		flag = ""
		if !hasValue && strings.HasPrefix(name, "-") && !strings.Contains(name, " ") && isSecretName(name) {
			flag = name
		}
	}
}

// freeForm searches a Kubernetes patch: containers' env and args, and URLs.
func (r *redactor) freeForm(value any) any {
	switch value := value.(type) {
	case string:
		return r.text(value)
	case map[string]any:
		name, _ := value["name"].(string)
		for field, child := range value {
			if text, ok := child.(string); ok && field == "value" {
				value[field] = r.named(name, text)
			} else {
				value[field] = r.freeForm(child)
			}
		}
	case []any:
		arguments := make([]string, len(value))
		for i, child := range value {
			arguments[i], _ = child.(string)
		}
		r.arguments(arguments)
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
