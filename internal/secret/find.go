package secret

import (
	"encoding/json"
	"regexp"
	"strings"
)

// credentialsName is the name of a URL's user and password.
const credentialsName = "credentials"

// shortestPathKey spares a path's versions and short ids.
const shortestPathKey = 8

// Value is a text that is not known to be harmless.
type Value struct {
	// Key is the scenario's key that holds it.
	Key string
	// Name is its flag, variable, header or field, if it has one.
	Name string
	Text string
}

// Finder replaces what is not known to be harmless, and remembers it. It leaves all other text as it was written.
type Finder struct {
	Found []Value
	// StandIn gives what replaces a text; by default that is Redacted.
	StandIn func(text string) string
	key     string
}

var (
	flag = whole(`--[A-Za-z][\w.-]*|-[A-Za-z0-9]{1,4}|-[a-z]+([-._][a-z]+)+|-(port|host|model)|--?`)
	// reference also matches $$, after which Kubernetes sees no reference.
	reference   = regexp.MustCompile(`\$\$|` + placeholder)
	hasFlags    = regexp.MustCompile(`\s--?[A-Za-z]`)
	scriptWord  = regexp.MustCompile(`(?s)("(\\.|[^"\\])*"|'[^']*'|\\.|\S)+`)
	operator    = whole(`&&?|\|\|?|;|\\\n|\d?>&\d|>>?|"?\$[@*]"?`)
	jsonToken   = regexp.MustCompile(`"((?:\\.|[^"\\])*)"(\s*:)?|-?\d[\d.eE+-]*`)
	longSegment = whole(`[\w+=.~-]{16,}`)
	// urlParts works on the text, since a URL that does not parse may still hold a password.
	urlParts = regexp.MustCompile(`(?s)^(.*?://)(?:([^?]*)@)?([^?#]*)(\?[^#]*)?(#.*)?$`)
)

// take hides a text, but for the placeholders in it, which must still be filled in.
func (f *Finder) take(name, text string) string {
	var public strings.Builder
	hide := func(piece string) {
		if !letters.MatchString(piece) && piece != text || piece == "" || piece == Redacted {
			public.WriteString(piece)
			return
		}
		f.Found = append(f.Found, Value{f.key, name, piece})
		if f.StandIn == nil {
			public.WriteString(Redacted)
		} else {
			public.WriteString(f.StandIn(piece))
		}
	}
	done := 0
	for _, span := range reference.FindAllStringIndex(text, -1) {
		if match := text[span[0]:span[1]]; match != "$$" {
			hide(text[done:span[0]])
			public.WriteString(match)
			done = span[1]
		}
	}
	hide(text[done:])
	return public.String()
}

// Named returns what may be shown of the value of a flag, variable or field.
func (f *Finder) Named(name, value string) string {
	switch {
	case Harmless(name, value):
		return value
	case !IsCredential(name) && strings.HasPrefix(value, "{") && json.Valid([]byte(value)):
		return f.json(value)
	}
	return f.take(name, value)
}

// header has no rule for small values, since no header is an engine's setting.
func (f *Finder) header(name, value string) string {
	if onOrOff.MatchString(value) || headers.MatchString(normalize(name)) && !hasRandomPart(value) && !IsCredential(value) {
		return value
	}
	return f.take(name, value)
}

func (f *Finder) json(text string) string {
	var name string
	return jsonToken.ReplaceAllStringFunc(text, func(token string) string {
		parts := jsonToken.FindStringSubmatch(token)
		switch inner, colon := parts[1], parts[2]; {
		case colon != "":
			name = f.name(inner)
			return `"` + name + `"` + colon
		case token[0] == '"':
			return `"` + f.Named(name, inner) + `"`
		}
		return f.Named(name, token)
	})
}

// name hides the name of a field that is none, as when the space after a colon was left out.
func (f *Finder) name(name string) string {
	if !strings.ContainsAny(name, ":=") {
		return name
	}
	return f.take("", name)
}

// URL hides the user, the password, the query's values and the fragment of a server's address, and what looks like a key in its path.
func (f *Finder) URL(text string) string {
	parts := urlParts.FindStringSubmatch(text)
	if parts == nil {
		return text
	}
	public, user, place, query, fragment := parts[1], parts[2], parts[3], parts[4], parts[5]
	// A path may hold an @, as a model's revision does.
	if host, _, inPath := strings.Cut(user, "/"); inPath && address.MatchString("http://"+host) {
		public += user + "@"
	} else if user != "" {
		public += f.take(credentialsName, user) + "@"
	}
	segments := strings.Split(place, "/")
	for i, segment := range segments[1:] {
		isKey := longSegment.MatchString(segment) && !isWords(segment) || len(segment) >= shortestPathKey && hasRandomPart(segment)
		if isKey && strings.HasPrefix(public, "http") {
			segments[i+1] = f.take("path", segment)
		}
	}
	public += strings.Join(segments, "/")
	if query != "" {
		pairs := strings.Split(query[1:], "&")
		for i, pair := range pairs {
			switch name, value, _ := strings.Cut(pair, "="); {
			case !isIdentifier(name) || strings.Trim(value, "=") == "":
				pairs[i] = f.take("", pair)
			case !queries.MatchString(name) && !onOrOff.MatchString(value):
				pairs[i] = name + "=" + f.take(name, value)
			}
		}
		public += "?" + strings.Join(pairs, "&")
	}
	if fragment != "" {
		public += "#" + f.Named("", fragment[1:])
	}
	return public
}

// Command returns what may be shown of a program and its arguments.
func (f *Finder) Command(words []string) []string {
	if len(words) > 0 && (isWords(words[0]) || exists(words[0])) {
		return append(words[:1:1], f.Arguments(words[1:])...)
	}
	return f.Arguments(words)
}

// Arguments returns what may be shown of a program's arguments.
func (f *Finder) Arguments(words []string) []string {
	public := make([]string, len(words))
	var before string
	for i, word := range words {
		public[i], before = f.argument(before, word)
	}
	return public
}

// argument takes the flag before a word, and returns the word if it is a flag that awaits a value.
func (f *Finder) argument(before, word string) (public, awaiting string) {
	name, value, _ := strings.Cut(word, "=")
	isFlag := flag.MatchString(name) && isWords(name)
	switch {
	case IsCredential(before) && (!isFlag || !strings.HasPrefix(word, "--")):
	case isFlag && name == word:
		return word, strings.TrimSuffix(word, "--")
	case isFlag:
		return name + "=" + f.value(name, value), ""
	}
	return f.value(before, word), ""
}

// value reads a word that is no flag: a script, NAME=value, or a value alone.
func (f *Finder) value(flag, word string) string {
	name, value, _ := strings.Cut(word, "=")
	switch {
	case IsCredential(flag) || Harmless(flag, word):
	case hasFlags.MatchString(word) && (flag == "" || !strings.HasPrefix(flag, "--") && strings.HasSuffix(flag, "c")):
		return f.Script(word)
	case isIdentifier(name) && strings.Trim(value, "=") != "":
		return name + "=" + f.Named(name, value)
	}
	return f.Named(flag, word)
}

// Script reads a shell's line word by word, so that an engine's settings in it stay readable.
func (f *Finder) Script(text string) string {
	var before string
	return scriptWord.ReplaceAllStringFunc(text, func(word string) string {
		if operator.MatchString(word) {
			return word
		}
		bare := strings.TrimSuffix(word, ";")
		if last := len(bare) - 1; last > 0 && bare[0] == bare[last] && strings.ContainsAny(bare[:1], `"'`) {
			bare = bare[1:last]
		}
		var public string
		if strings.ContainsAny(bare, " \t\n") {
			public, before = f.Named(before, bare), ""
		} else {
			public, before = f.argument(before, bare)
		}
		return strings.Replace(word, bare, public, 1)
	})
}
