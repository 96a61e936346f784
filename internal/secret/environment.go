package secret

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	benchKeyVariable = regexp.MustCompile(`^((OPENAI|BENCH(_\w+)?)_API_KEY|` + FingerprintKeyVariable + `)=`)
	s3KeyVariable    = regexp.MustCompile(`^AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)=`)
	// ownKey and ownAddress match the variables that bench reads and that may hold a secret.
	ownKey     = whole(`(OPENAI|VLLM|BENCH(_\w+)?)_API_KEY|` + FingerprintKeyVariable + `|HF_TOKEN|HUGGING_FACE_HUB_TOKEN|AWS_(SECRET_ACCESS_KEY|SESSION_TOKEN)`)
	ownAddress = whole(`(?i)HF_ENDPOINT|OPENAI_BASE_URL|AWS_ENDPOINT_URL\w*|HTTPS?_PROXY`)
	// variableUse matches $${, ${NAME}, any other ${, and $NAME as the last word.
	variableUse = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)\}|\$\{|(^|\s)\$([A-Z_][A-Z0-9_]*)$`)
)

// OwnKeys returns the secrets in the variables that bench itself reads.
func OwnKeys() []Value {
	var f Finder
	for _, variable := range os.Environ() {
		switch name, value, _ := strings.Cut(variable, "="); {
		case ownKey.MatchString(name):
			f.Named(name, strings.TrimSpace(value))
		case ownAddress.MatchString(name):
			f.addresses(value)
		}
	}
	return f.Found
}

// Inheritable returns the variables that a server or quantizer may have: not the keys of the
// endpoints that bench calls, nor those of S3 unless an argument names an object there.
func Inheritable(arguments []string) []string {
	readsS3 := slices.ContainsFunc(arguments, func(word string) bool { return strings.Contains(word, "s3://") })
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return benchKeyVariable.MatchString(variable) || !readsS3 && s3KeyVariable.MatchString(variable)
	})
}

// OfProgram hides what a program that bench starts may print: the user's values, and the variables that it inherits.
// Of those, a word such as the user's name is hidden only beside its variable's name.
func OfProgram(given []Value, inherited []string) Set {
	var words []Value
	given = slices.Clone(given)
	for _, variable := range inherited {
		switch name, value, _ := strings.Cut(variable, "="); {
		case Harmless(name, value) || exists(value):
		case isWords(value) && !IsCredential(name) || name == "LS_COLORS":
			words = append(words, Value{Name: name, Text: value})
		default:
			given = append(given, Value{Name: name, Text: value})
		}
	}
	return newSet(given, words)
}

// Expand puts variables' values in place of ${NAME}, and of $NAME as the last word. $${ stands for ${.
func Expand(text string, lookup func(name string) string) (expanded string, err error) {
	expanded = variableUse.ReplaceAllStringFunc(text, func(use string) string {
		parts := variableUse.FindStringSubmatch(use)
		name := parts[1] + parts[3]
		switch {
		case use == "$${":
			return "${"
		case name == "":
			err = errors.New("has a ${ that names no variable; write ${NAME}, or $${ for the characters themselves")
			return use
		}
		value := strings.TrimSpace(lookup(name))
		if value == "" {
			err = fmt.Errorf("uses the variable %s, which is not set", name)
			return use
		}
		return parts[2] + value
	})
	return expanded, err
}
