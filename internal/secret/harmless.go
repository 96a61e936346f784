// Package secret decides which of a user's values may be stored and shown, and hides all others:
// where they were written, and wherever a server repeats them. It also says which server gets which API key.
package secret

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Redacted stands in for a hidden value.
const Redacted = "REDACTED"

// placeholder matches what stands for a value that is filled in later, by bench, a shell or Kubernetes.
const placeholder = `\$\{\w+\}|\$\(\w+\)|\{(host|port|model|model_name|max_batch_size|max_sequences|context|gpus|input|output)\}`

func whole(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }

var (
	placeholders = regexp.MustCompile(placeholder)
	onOrOff      = whole(`(?i:|-?[01]|true|false|yes|no|on|off|none|null)|` + Redacted + `|((Bearer|Basic|Token) )?(` + placeholder + `)`)
	anyNumber    = whole(`-?\d{1,20}(\.\d{1,20})?([eE][-+]?\d{1,3})?(?i:[kmgt]i?b?|ms|[smh%])?`)
	// smallNumber has too few digits for a key, or ends in zeros.
	smallNumber = whole(`-?(\d{1,4}|\d{1,3}00|\d{1,4}0{3,6}|\d{0,2}\.\d{1,6})([eE][-+]?\d{1,2})?(?i:[kmgt]i?b?|ms|[smh%])?|16384|32768|65536|131072|262144|524288|1048576`)
	shortWord   = whole(`[A-Za-z0-9]{1,4}`)
	// term matches number formats, such as bf16, e4m3 and w8a8, and numbers inside a longer setting.
	term      = whole(`(?i)(b?f|n?v?fp|mxfp|u?int|b?float|i?q|v|fa|sm|cu|eth|ib|mlx|python|eagle)?\d{1,3}|e\dm\d|w\d{1,2}a\d{1,2}`)
	address   = whole(`([a-z0-9]+://[A-Za-z0-9.-]+|([a-z]+://)?(localhost|\d{1,3}(\.\d{1,3}){3}|\[::1?\]))(:\d{1,5})?(/|/v\d/?)?`)
	file      = whole(`(~|\.{0,2})/.*|\.\w+/.*|.*\.(py|sh|json|jsonl|ya?ml|toml|jinja2?|txt|gguf|safetensors)`)
	image     = whole(`[a-z0-9.:-]+(/[a-z0-9._-]+)+(:(v\d|\d+\.|latest|main|dev|nightly|server|cuda|rocm)[\w.-]*|(:[\w.-]+)?@sha256:[0-9a-f]{64})`)
	nameText  = whole(`[A-Za-z0-9_./-]+`)
	syllables = whole(`([A-Z]?[a-z]+|[A-Z]+|\d{1,8}){1,5}`)
	letters   = regexp.MustCompile(`[A-Za-z0-9]+`)
	commit    = whole(`[0-9a-f]{7,40}`)
	// cacheFolder matches the hash in the path of downloaded or quantized weights.
	cacheFolder = regexp.MustCompile(`(/snapshots/|/servebench/[\w/.-]*?)[0-9a-f]{24,40}`)
	// listSigns part the items of a setting, as in 0-31|32-63 and +rms_norm.
	listSigns = strings.NewReplacer("|", ":", "+", ":")
	camelHump = regexp.MustCompile(`([a-z])([A-Z])`)
)

// Harmless reports whether the value of a flag, variable or field is known to be no secret. name is "" for a word without a flag.
func Harmless(name, value string) bool {
	spelled := normalize(name)
	switch {
	case onOrOff.MatchString(value):
		return true
	case vocabularyTokens.MatchString(spelled):
		return len(value) <= 32
	case IsCredential(name):
		return false
	case name != "" && shortWord.MatchString(value), strings.HasSuffix(spelled, "revision") && commit.MatchString(value):
		return true
	}
	isSetting := settings.MatchString(spelled) || engineChoices.MatchString(spelled) && (strings.HasPrefix(name, "-") || engineVariables.MatchString(name))
	for item := range strings.SplitSeq(value, ",") {
		switch inner, rest, isPair := strings.Cut(item, "="); {
		case isPair && isIdentifier(inner) && rest != "" && Harmless(inner, rest):
		case counts.MatchString(spelled) && anyNumber.MatchString(item):
		case isSetting && isPlace(listSigns.Replace(item)), name == "" && strings.Contains(item, "/") && isWords(item):
		case !isPlain(item):
			return false
		}
	}
	return true
}

// isPlain accepts what is harmless under any name.
func isPlain(value string) bool {
	if smallNumber.MatchString(value) || address.MatchString(value) && !hasRandomPart(value) || image.MatchString(value) {
		return true
	}
	value = placeholders.ReplaceAllString(value, "/model")
	if file.MatchString(value) {
		return isPlace(value)
	}
	words := strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return strings.ContainsRune("-_.:/+ ", r) })
	isKnown := func(word string) bool { return slices.Contains(vocabulary, word) }
	if len(words) > 1 && !slices.ContainsFunc(words, isKnown) && !strings.ContainsAny(strings.ToLower(value), "fiqw") {
		return false // groups of digits
	}
	return !slices.ContainsFunc(words, func(word string) bool { return !isKnown(word) && !term.MatchString(word) })
}

// isPlace accepts names and paths, also joined by colons as in a mount, an image's tag or PATH.
func isPlace(value string) bool {
	for part := range strings.SplitSeq(placeholders.ReplaceAllString(cacheFolder.ReplaceAllString(value, "$1"), "model"), ":") {
		if part != "" && !isWords(strings.TrimPrefix(part, "~")) && !exists(part) {
			return false
		}
	}
	return true
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return filepath.IsAbs(path) && err == nil
}

// isWords tells what people name things, such as Qwen3-8B or lm-studio, from what a machine drew at random.
func isWords(text string) bool {
	isRandom := func(word string) bool { return len(word) > 20 || !syllables.MatchString(word) }
	if humps := len(camelHump.FindAllString(text, -1)); humps >= 3 && humps*8 > len(text) {
		return false
	}
	return nameText.MatchString(text) && !slices.ContainsFunc(letters.FindAllString(text, -1), isRandom)
}

// hasRandomPart is isWords' opposite for a text with other signs, such as an address.
func hasRandomPart(text string) bool {
	return slices.ContainsFunc(letters.FindAllString(text, -1), func(word string) bool { return !isWords(word) })
}

func isIdentifier(text string) bool { return isWords(text) && !strings.Contains(text, "/") }

// IsCredential reports whether a name says that its value is a key. It only ever hides more:
// under such a name, even a small number or a common word is no setting.
func IsCredential(name string) bool {
	name = normalize(name)
	return credentialWords.MatchString(name) && !notCredentials.MatchString(name)
}

// normalize gives a name as lower-case words joined by -.
func normalize(name string) string {
	return strings.ToLower(strings.Join(letters.FindAllString(camelHump.ReplaceAllString(name, "$1-$2"), -1), "-"))
}
