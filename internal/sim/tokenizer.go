package sim

import (
	"bytes"
	"encoding/json"
	"hash/crc32"
	"net/http"
	"strings"
)

const (
	startToken = 1
	// A chat message is framed by a token before its role, the role, and one after its text.
	messageStartToken = 2
	messageEndToken   = 3
	firstWordToken    = 4
	vocabularySize    = 1 << 17
)

type message struct {
	Role    string      `json:"role"`
	Content messageText `json:"content"`
}

// messageText is a message's content: a string, or a list of parts with text or images.
type messageText string

func (m *messageText) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(m))
	}
	var parts []contentPart
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.words() + "\n")
	}
	*m = messageText(text.String())
	return nil
}

func wordToken(word []byte) int {
	return firstWordToken + int(crc32.ChecksumIEEE(word)%(vocabularySize-firstWordToken))
}

func appendWords(tokens []int, text string) []int {
	for word := range bytes.FieldsSeq([]byte(text)) {
		tokens = append(tokens, wordToken(word))
	}
	return tokens
}

func tokenizeText(text string) []int { return appendWords([]int{startToken}, text) }

// countText is the length of tokenizeText's result, without the cost of the ids.
func countText(text string) int {
	count := 1
	for range strings.FieldsSeq(text) {
		count++
	}
	return count
}

func tokenizeMessages(messages []message) []int {
	tokens := []int{startToken}
	for _, m := range messages {
		tokens = append(tokens, messageStartToken, wordToken([]byte(m.Role)))
		tokens = append(appendWords(tokens, string(m.Content)), messageEndToken)
	}
	return tokens
}

func (s *Server) serveTokenize(w http.ResponseWriter, r *http.Request) *refusal {
	var body struct {
		Model            string    `json:"model"`
		Prompt           *string   `json:"prompt"`
		Messages         []message `json:"messages"`
		AddSpecialTokens *bool     `json:"add_special_tokens"`
	}
	if refused := readJSON(w, r, &body); refused != nil {
		return refused
	}
	if refused := s.checkModel(body.Model); refused != nil {
		return refused
	}
	var tokens []int
	switch {
	case len(body.Messages) > 0:
		tokens = tokenizeMessages(body.Messages)
	case body.Prompt == nil:
		return refuse(http.StatusBadRequest, "Give a prompt or messages.")
	case body.AddSpecialTokens != nil && !*body.AddSpecialTokens:
		tokens = appendWords([]int{}, *body.Prompt)
	default:
		tokens = tokenizeText(*body.Prompt)
	}
	writeJSON(w, http.StatusOK, object{"count": len(tokens), "max_model_len": s.config.MaxModelLen, "tokens": tokens})
	return nil
}

var outputWords = strings.Fields("these words come from a simulator and no model wrote any of them")

// outputToken is one word. It is sent with a space before it.
func outputToken(choice, index int) string {
	return outputWords[(choice+index)%len(outputWords)]
}

func outputText(choice, length int) string {
	var text strings.Builder
	for index := range length {
		text.WriteByte(' ')
		text.WriteString(outputToken(choice, index))
	}
	return text.String()
}
