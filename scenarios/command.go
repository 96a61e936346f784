package scenarios

import (
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/secret"
)

// RedactCommand returns a command line of bench without the value of any
// --header, and without the secrets in its URLs, --set and --extra-body.
func RedactCommand(words []string) []string {
	public := slices.Clone(words)
	for i := 0; i < len(public); i++ {
		flag, value, joined := strings.Cut(public[i], "=")
		redact, known := flagRedactors[flag]
		switch {
		case known && joined:
			public[i] = flag + "=" + redact(value)
		case known && i+1 < len(public):
			i++
			public[i] = redact(public[i])
		default:
			public[i] = new(redactor).URLs(public[i])
		}
	}
	return public
}

var flagRedactors = map[string]func(string) string{
	"--header": func(header string) string {
		return header[:strings.IndexAny(header, ":=")+1] + secret.Redacted
	},
	"--set": func(text string) string {
		override, err := ParseOverride(text)
		if err != nil {
			return secret.Redacted
		}
		if public, found := redactValue(override); found {
			return override.Path + "=" + public
		}
		return new(redactor).URLs(text)
	},
	"--extra-body": func(body string) string {
		if _, found := redactValue(Override{Path: "workload.extra_body", Value: body}); found {
			return secret.Redacted
		}
		return body
	},
}

// redactValue reports whether an override holds a secret, and what may be shown of its value.
func redactValue(o Override) (public string, found bool) {
	var r redactor
	edited := rewrite([]Override{o}, r.scenario)
	if len(edited) == 1 && edited[0].Path == o.Path {
		return edited[0].Value, len(r.Found) > 0
	}
	return secret.Redacted, len(r.Found) > 0
}
