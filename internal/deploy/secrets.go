package deploy

import (
	"regexp"
	"slices"
	"strings"
)

// minSecretLength keeps values such as "1" or "none" from being blanked all over a log.
const minSecretLength = 6

var secretName = regexp.MustCompile(`(?i)(^|[-_])(key|apikey|token|secret|password)$`)

// secrets are the values that must reach no log, error or record, longest first.
type secrets []string

// findSecrets takes the values of the flags and variables whose names say that they are secret.
func findSecrets(args, env []string) secrets {
	var found secrets
	add := func(name, value string) {
		if len(value) >= minSecretLength && secretName.MatchString(name) {
			found = append(found, value)
		}
	}
	for i, word := range slices.Concat(args, env) {
		if name, value, ok := strings.Cut(word, "="); ok {
			add(name, value)
		} else if strings.HasPrefix(word, "-") && i+1 < len(args) && !strings.HasPrefix(args[i+1], "--") {
			add(word, args[i+1])
		}
	}
	slices.SortFunc(found, func(a, b string) int { return len(b) - len(a) })
	return found
}

func (s secrets) hide(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, "[hidden]")
	}
	return text
}

func (s secrets) hideAll(words []string) []string {
	hidden := make([]string, len(words))
	for i, word := range words {
		hidden[i] = s.hide(word)
	}
	return hidden
}
