package secret

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	apiKeyVariable = regexp.MustCompile(`^(OPENAI|BENCH_\w+)_API_KEY=`)
	s3KeyVariable  = regexp.MustCompile(`^AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)=`)
	// schemeless matches an address with a password or a query whose http:// was forgotten.
	schemeless = regexp.MustCompile(`^[^/\s:@]+:[^/\s@]+@|^[^\s?]+\?\w+=`)
	// ownVariable matches those that bench reads and that may hold a secret.
	ownVariable = regexp.MustCompile(`(?i)^((OPENAI|VLLM|BENCH_\w+)_API_KEY|HF_(TOKEN|ENDPOINT)|AWS_(SECRET_ACCESS_KEY|SESSION_TOKEN|ENDPOINT_URL\w*)|HTTPS?_PROXY)=`)
)

// In returns the secrets of a program's arguments and of its variables, given as NAME=value.
func In(arguments, variables []string) []string {
	var f Finder
	f.Arguments(slices.Clone(arguments))
	for i, word := range arguments {
		if schemeless.MatchString(word) && !strings.Contains(word, "@sha256:") {
			f.URLs("http://" + word)
		}
		// A header that was not quoted falls into two words.
		if name, isHeader := strings.CutSuffix(word, ":"); isHeader && IsName(name) && i+1 < len(arguments) {
			f.Take(arguments[i+1])
		}
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasSuffix(strings.ToUpper(name), "_PROXY") && !strings.Contains(value, "://") {
			value = "http://" + value
		}
		if !isPath(value) {
			f.Named(name, strings.TrimSpace(value))
		}
	}
	return f.Found
}

// isPath spares variables such as PWD and GOOGLE_APPLICATION_CREDENTIALS.
func isPath(value string) bool {
	if !filepath.IsAbs(value) {
		return false
	}
	_, err := os.Stat(value)
	return err == nil
}

// OwnVariables returns the variables from which bench itself takes keys.
func OwnVariables() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool { return !ownVariable.MatchString(variable) })
}

// Inheritable returns the variables that a server or quantizer may have: not the keys of the
// endpoints that bench calls, nor those of S3 unless an argument names an object there.
func Inheritable(arguments []string) []string {
	readsS3 := slices.ContainsFunc(arguments, func(word string) bool { return strings.Contains(word, "s3://") })
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return apiKeyVariable.MatchString(variable) || !readsS3 && s3KeyVariable.MatchString(variable)
	})
}
