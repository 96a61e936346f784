// Package secret recognizes keys and passwords by where they stand, and removes known ones from text.
package secret

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Redacted stands in for a secret.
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

// Finder replaces secrets and remembers them.
type Finder struct{ Found []string }

// IsName reports whether a flag, variable, header or field of this name holds a secret.
func IsName(name string) bool {
	name = separator.ReplaceAllString(strings.ToLower(camelHump.ReplaceAllString(name, "$1-$2")), "-")
	return secretName.MatchString(name) && !publicName.MatchString(name)
}

func (f *Finder) note(secrets ...string) {
	for _, secret := range secrets {
		if !publicValue.MatchString(secret) {
			f.Found = append(f.Found, secret)
		}
	}
}

// Take notes a secret, and the parts of it that a log may show alone, and returns its stand-in.
func (f *Finder) Take(secret string) string {
	if publicValue.MatchString(secret) {
		return secret
	}
	secret = strings.Trim(secret, `"' `)
	f.note(secret)
	if _, afterScheme, ok := strings.Cut(secret, " "); ok && !strings.Contains(afterScheme, " ") {
		f.note(afterScheme)
	}
	if parts := strings.Split(secret, ","); !slices.ContainsFunc(parts, func(part string) bool { return len(part) < 6 }) {
		f.note(parts...)
	}
	return Redacted
}

// Named returns what may be shown of the value of a variable or header.
func (f *Finder) Named(name, value string) string {
	if IsName(name) || strings.HasPrefix(strings.ToLower(value), "bearer ") {
		return f.Take(value)
	}
	return f.Text(value)
}

// URLs replaces credentials and keys in queries. It works on the text, since a URL that does not parse may still hold a password.
func (f *Finder) URLs(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	text = credentials.ReplaceAllStringFunc(text, func(match string) string {
		written := credentials.FindStringSubmatch(match)[2]
		user, password, _ := strings.Cut(written, ":")
		if secret := cmp.Or(password, user); secret != Redacted {
			basic := unescape(url.PathUnescape, user) + ":" + unescape(url.PathUnescape, password)
			f.note(written, secret, unescape(url.PathUnescape, secret), base64.StdEncoding.EncodeToString([]byte(basic)))
		}
		return "://" + Redacted + "@"
	})
	return queryValue.ReplaceAllStringFunc(text, func(match string) string {
		parts := queryValue.FindStringSubmatch(match)
		if name := unescape(url.QueryUnescape, parts[2]); !IsName(name) && name != "code" {
			return match
		}
		f.note(unescape(url.QueryUnescape, parts[3]))
		return parts[1] + parts[2] + "=" + f.Take(parts[3])
	})
}

func unescape(decode func(string) (string, error), text string) string {
	if plain, err := decode(text); err == nil {
		return plain
	}
	return text
}

// Text replaces the secrets inside one argument or value.
func (f *Finder) Text(text string) string {
	text = f.URLs(text)
	for _, pattern := range embedded {
		text = pattern.ReplaceAllStringFunc(text, func(match string) string {
			parts := pattern.FindStringSubmatch(match)
			if !IsName(parts[1]) {
				return match
			}
			return strings.TrimSuffix(match, parts[2]) + f.takeQuoted(parts[2])
		})
	}
	return text
}

func (f *Finder) takeQuoted(value string) string {
	if bare := strings.Trim(value, `"'`); bare != "" && value[0] == value[len(value)-1] && bare != value {
		return value[:1] + f.Take(bare) + value[:1]
	}
	return f.Take(value)
}

// Arguments replaces the secrets of a command line, in place.
func (f *Finder) Arguments(arguments []string) {
	var flag string // the secret flag whose value comes next
	for i, argument := range arguments {
		name, value, hasValue := strings.Cut(argument, "=")
		switch {
		case flag != "" && !strings.HasPrefix(argument, "--"):
			arguments[i] = f.Take(argument)
			// vLLM's --api-key takes several.
			if flag != "--api-key" || i+1 < len(arguments) && strings.HasPrefix(arguments[i+1], "-") {
				flag = ""
			}
			continue
		case hasValue && !strings.ContainsAny(name, " ?"):
			arguments[i] = name + "=" + f.Named(name, value)
		default:
			arguments[i] = f.Text(argument)
		}
		flag = ""
		if !hasValue && strings.HasPrefix(name, "-") && !strings.Contains(name, " ") && IsName(name) {
			flag = name
		}
	}
}
