package secret

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"strings"
)

var (
	userinfo  = regexp.MustCompile(`([^\s:/@]*):([^\s@]+)@`)
	urlPlace  = regexp.MustCompile(`([a-z0-9+]+://([^\s?]*@)?|@)[^\s/?#]*`)
	onlyAlpha = whole(`[A-Za-z]+`)
)

// Parts returns the text, and the parts of it that a server may repeat alone: the key after Bearer, the password of a URL.
func (v Value) Parts() []string {
	parts := []string{v.Text}
	var unescaped string
	if json.Unmarshal([]byte(`"`+v.Text+`"`), &unescaped) == nil && unescaped != v.Text {
		parts = append(parts, unescaped)
	}
	if plain, err := url.QueryUnescape(v.Text); err == nil && plain != v.Text {
		parts = append(parts, plain)
	}
	text := v.Text
	if v.Name == credentialsName {
		if text += "@"; !strings.Contains(text, ":") {
			parts = append(parts, basic(v.Text, ""))
		}
	}
	for _, login := range userinfo.FindAllStringSubmatch(strings.ReplaceAll(text, "://", " "), -1) {
		parts = append(parts, login[2], unescape(login[2]), basic(login[1], login[2]))
	}
	// A host alone says nothing, and stands in many messages.
	text = urlPlace.ReplaceAllStringFunc(text, func(place string) string { return " " + urlPlace.FindStringSubmatch(place)[2] + " " })
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n,;&\"'{}[]@?", r) })
	for _, word := range words {
		// What precedes = or : is a name, unless it is base64's padding.
		if end := strings.IndexAny(word, "=:"); end >= 0 && isWords(word[:end]) && (word[end] == ':' || strings.Trim(word[end:], "=") != "") {
			word = word[end+1:]
		}
		// The words of a sentence or a script are none of them the secret.
		isProse := onlyAlpha.MatchString(word) && isWords(word) && len(strings.Fields(v.Text)) > 3
		if word != v.Text && len(word) >= shortest && !isProse && !isPlain(word) {
			parts = append(parts, word)
		}
		for segment := range strings.SplitSeq(word, "/") {
			if segment != word && len(segment) >= shortest && !isWords(segment) {
				parts = append(parts, segment)
			}
		}
	}
	return parts
}

func basic(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(unescape(user) + ":" + unescape(password)))
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
