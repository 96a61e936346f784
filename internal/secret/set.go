package secret

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// shortest is the length from which a value is hidden wherever it stands. Removing every "none" would garble each message.
const shortest = 6

// ellipsis ends every excerpt of another program's words.
const ellipsis = "..."

// Set removes hidden values from text on its way to a file or the screen, since servers repeat
// them in their errors and logs. The zero value hides nothing.
type Set struct {
	// anywhere are hidden wherever they stand, and named only after their names.
	anywhere, named []Value
	forms           []string // longest first
	replacer        *strings.Replacer
	afterName       []*regexp.Regexp
}

// NewSet hides the values and their parts.
func NewSet(values ...Value) Set { return newSet(values, nil) }

// Keys makes values of texts that are known to be keys.
func Keys(texts ...string) []Value {
	values := make([]Value, len(texts))
	for i, text := range texts {
		values[i].Text = text
	}
	return values
}

func newSet(values, named []Value) Set {
	var anywhere []Value
	for _, value := range values {
		// A log is searched line by line.
		for _, part := range slices.Concat(value.Parts(), strings.Split(value.Text, "\n")) {
			if part = strings.TrimSpace(part); len(part) >= shortest {
				anywhere = append(anywhere, Value{Name: value.Name, Text: part})
			}
		}
		if value.Text != "" && len(strings.TrimSpace(value.Text)) < shortest {
			named = append(named, value, Value{Name: "Bearer", Text: value.Text})
		}
	}
	return compile(anywhere, named)
}

func compile(anywhere, named []Value) Set {
	s := Set{anywhere: anywhere, named: named}
	for _, value := range anywhere {
		s.forms = append(s.forms, spellings(value.Text)...)
	}
	slices.Sort(s.forms)
	s.forms = slices.Compact(s.forms)
	slices.SortStableFunc(s.forms, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, form := range s.forms {
		pairs = append(pairs, form, Redacted)
	}
	s.replacer = strings.NewReplacer(pairs...)
	for _, value := range s.named {
		// An engine prints --api-key as api_key, and a server changes the case of a header.
		name := strings.Join(letters.FindAllString(value.Name, -1), "[-_.]+")
		text := regexp.QuoteMeta(strings.ToValidUTF8(value.Text, ""))
		s.afterName = append(s.afterName, regexp.MustCompile(`((?:^|[^A-Za-z0-9])(?i:`+name+`)[\x00\s=:,"'\[\\]{1,8})`+text+`($|[^\w/-])`))
	}
	return s
}

// Sparing leaves names whole: a value that reads like a name and is part of one, as the
// placeholder key ollama is of the model ollama-llama3, is hidden only beside its own name.
func (s Set) Sparing(names ...string) Set {
	all := strings.ToLower(strings.Join(names, "\n"))
	return s.sparing(func(text string) bool { return strings.Contains(all, strings.ToLower(text)) })
}

// SparingWords leaves whatever reads like a name, for text that is made of names.
func (s Set) SparingWords() Set { return s.sparing(func(string) bool { return true }) }

func (s Set) sparing(spares func(text string) bool) Set {
	var anywhere []Value
	named := slices.Clone(s.named)
	for _, value := range s.anywhere {
		if isWords(value.Text) && spares(value.Text) {
			named = append(named, value)
		} else {
			anywhere = append(anywhere, value)
		}
	}
	return compile(anywhere, named)
}

// spellings are the ways in which a server may repeat a value.
func spellings(value string) []string {
	inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	marshalled, _ := json.Marshal(value)
	quoted, query := inner(strconv.Quote(value)), url.QueryEscape(value)
	percent, markup := strings.ReplaceAll(query, "+", "%20"), html.EscapeString(value)
	forms := []string{
		value, strings.Join(strings.Fields(value), " "), markup, strings.NewReplacer("&#34;", "&quot;", "&#39;", "&#x27;").Replace(markup),
		query, percent, strings.ReplaceAll(percent, "%2F", "/"), url.PathEscape(value),
		quoted, inner(string(marshalled)), inner(strconv.Quote(quoted)), strings.ReplaceAll(quoted, "/", `\/`),
	}
	// A gateway may fold the case. For a short word, that would be another word.
	if len(value) > shortest+1 {
		forms = append(forms, strings.ToLower(value), strings.ToUpper(value))
	}
	// In base64 the value may start at any of three offsets, and shares its first and last letter with its neighbours.
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), value...))
		forms = append(forms, encoded[(offset*8+5)/6:(offset+len(value))*8/6])
	}
	return forms
}

// Hide replaces each secret, and the start of one that an excerpt has cut.
func (s Set) Hide(text string) string {
	for i, pattern := range s.afterName {
		if s.named[i].Name != "" && strings.Contains(text, s.named[i].Text) {
			text = pattern.ReplaceAllString(text, "${1}"+Redacted+"${2}")
		}
	}
	if len(s.forms) == 0 {
		return text
	}
	pieces := strings.Split(s.replacer.Replace(text), ellipsis)
	for i, piece := range pieces[:len(pieces)-1] {
		if n := s.begun(piece); n >= shortest {
			pieces[i] = piece[:len(piece)-n] + Redacted
		}
	}
	return strings.Join(pieces, ellipsis)
}

// begun is the length of the longest start of a secret with which the text ends.
func (s Set) begun(text string) (longest int) {
	for _, form := range s.forms {
		for n := min(len(form)-1, len(text)); n > longest; n-- {
			if strings.HasSuffix(text, form[:n]) {
				longest = n
			}
		}
	}
	return longest
}

// HideAll returns a copy of a command line without the secrets.
func (s Set) HideAll(words []string) []string {
	hidden := slices.Clone(words)
	for i, word := range words {
		hidden[i] = s.Hide(word)
		// A short value is known by the flag before it, or by having none.
		if len(word) < shortest && slices.ContainsFunc(s.named, func(v Value) bool { return v.Name == "" && v.Text == word }) {
			hidden[i] = Redacted
		} else if i > 0 && strings.HasPrefix(words[i-1], "-") {
			if _, value, found := strings.Cut(s.Hide(words[i-1]+"\x00"+word), "\x00"); found {
				hidden[i] = value
			}
		}
	}
	return hidden
}

// HideIn returns an error with the same marks and a text without the secrets.
func (s Set) HideIn(err error) error {
	if err == nil {
		return nil
	}
	return hiddenError{cause: err, text: s.Hide(err.Error())}
}

type hiddenError struct {
	cause error
	text  string
}

func (e hiddenError) Error() string { return e.text }
func (e hiddenError) Unwrap() error { return e.cause }
