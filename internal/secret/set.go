package secret

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Shortest spares placeholders such as "x" or "none", whose removal would garble every message.
const Shortest = 6

// ellipsis ends every excerpt of another program's words.
const ellipsis = "..."

// Set removes known secrets from text on its way to a file or the screen, since servers echo
// keys in their errors and logs. The zero value hides nothing.
type Set struct {
	forms    []string // longest first
	replacer *strings.Replacer
}

// NewSet ignores values under Shortest.
func NewSet(values ...string) Set {
	var forms []string
	for _, value := range values {
		// A log is searched line by line.
		for _, part := range append(strings.Split(value, "\n"), value) {
			if part = strings.TrimSpace(part); len(part) >= Shortest {
				forms = append(forms, spellings(part)...)
			}
		}
	}
	slices.Sort(forms)
	forms = slices.Compact(forms)
	slices.SortStableFunc(forms, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, Redacted)
	}
	return Set{forms, strings.NewReplacer(pairs...)}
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
	// In base64 the value may start at any of three offsets, and shares its first and last letter with its neighbours.
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), value...))
		forms = append(forms, encoded[(offset*8+5)/6:(offset+len(value))*8/6])
	}
	return forms
}

// Hide replaces each secret, and the start of one that an excerpt has cut.
func (s Set) Hide(text string) string {
	if len(s.forms) == 0 {
		return text
	}
	pieces := strings.Split(s.replacer.Replace(text), ellipsis)
	for i, piece := range pieces[:len(pieces)-1] {
		if n := s.begun(piece); n >= Shortest {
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
