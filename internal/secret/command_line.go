package secret

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// schemeless matches an address with a password or a query whose http:// was forgotten.
	schemeless = regexp.MustCompile(`^[^/\s:@]+:[^/\s@]+@|^[^\s?=]+\?\w+=`)
	// cutHeader matches a header that ends before its key, and gluedHeader one that is given as to curl.
	cutHeader   = regexp.MustCompile(`(?i)(:|bearer|basic|token)$`)
	gluedHeader = regexp.MustCompile(`^-H.+:`)
	// nextURL finds where each address in a list begins.
	nextURL = regexp.MustCompile(`,\s*https?://`)
)

// CommandLine returns what may be shown of a command line of bench itself.
func (f *Finder) CommandLine(words []string) []string {
	public := slices.Clone(words)
	readers := map[string]func(string) string{
		"--header":     f.headerLine,
		"--set":        f.override,
		"--extra-body": func(body string) string { return f.ScenarioText(BodyKey, body) },
		"--api-key":    func(key string) string { return f.Named("--api-key", key) },
	}
	for i := 0; i < len(words); i++ {
		flag, value, joined := strings.Cut(words[i], "=")
		switch read := readers[flag]; {
		case read != nil && joined:
			public[i] = flag + "=" + read(value)
		case read != nil && i+1 < len(words):
			i++
			public[i] = read(words[i])
		case gluedHeader.MatchString(words[i]):
			public[i] = f.headerLine(words[i])
		default:
			public[i] = f.addresses(words[i])
		}
		// A header that was not quoted falls into several words.
		for unquoted := flag == "--header" && cutHeader.MatchString(words[i]); unquoted && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-"); {
			i++
			public[i] = f.take("", words[i])
		}
	}
	return public
}

func (f *Finder) addresses(word string) string {
	if next := nextURL.FindStringIndex(word); next != nil {
		return f.addresses(word[:next[0]]) + "," + f.addresses(word[next[0]+1:])
	}
	if !strings.Contains(word, "://") && schemeless.MatchString(word) && !strings.Contains(word, "@sha256:") {
		return strings.TrimPrefix(f.URL("http://"+word), "http://")
	}
	return f.URL(word)
}

func (f *Finder) headerLine(line string) string {
	end := strings.IndexAny(line, ":=") + 1
	value := strings.TrimSpace(line[end:])
	if public := f.header(line[:max(end-1, 0)], value); public != value {
		return line[:end] + public
	}
	return line
}

func (f *Finder) override(text string) string {
	written, value, found := strings.Cut(text, "=")
	key := strings.TrimSpace(written)
	variable, isVariable := strings.CutPrefix(key, envKey+".")
	header, isHeader := strings.CutPrefix(key, headersKey+".")
	holds := func(free string) bool { return strings.HasPrefix(free+".", key+".") }
	switch {
	case !found:
		return f.take("", text)
	case isVariable: // such a value is taken as typed, and not as YAML
		value = f.Named(variable, value)
	case isHeader:
		value = f.header(header, value)
	case slices.ContainsFunc(freeKeys, holds) || strings.IndexAny(strings.TrimSpace(value), `[{"'`) == 0 && !strings.HasPrefix(key, "formatter."):
		value = f.ScenarioText(key, value)
	default:
		value = f.addresses(value)
	}
	return written + "=" + value
}
