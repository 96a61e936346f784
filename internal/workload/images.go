package workload

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	mathrand "math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/workload/picture"
	"github.com/servebench/servebench/internal/workload/rows"
	"github.com/servebench/servebench/loadgen"
)

// markOpening and a number stand in a message for an attachment. It is random, so no user's text holds it.
var markOpening = rand.Text()

const markDigits = 8

func mark(number int) string { return fmt.Sprintf("%s%0*d", markOpening, markDigits, number) }

// images keeps base64 out of the messages, which are encoded for each request.
type images struct {
	// kept are the rows' own, by the numbers of their marks.
	kept []loadgen.Attachment
	// inRows also counts those that a server fetches, and mostInRow is the most that one row has.
	inRows, mostInRow int
}

var (
	mediaPart = regexp.MustCompile(`"type": ?"(image_url|audio_url|video_url|input_audio)"`)
	dataURL   = []byte(";base64,")
)

// setAside replaces the base64 in a row's messages with marks.
func (m *images) setAside(messages []rows.Message) {
	count := 0
	for _, message := range messages {
		for i, part := range message.Parts {
			before, rest, _ := bytes.Cut(part, dataURL)
			data, after, closed := bytes.Cut(rest, []byte(`"`))
			if !mediaPart.Match(slices.Concat(before, after)) {
				continue
			}
			if count++; !closed || bytes.HasPrefix(data, []byte(markOpening)) || bytes.HasSuffix(data, []byte(`\`)) {
				continue
			}
			kept := loadgen.Attachment{Mark: mark(len(m.kept)), Pieces: [][]byte{data}}
			m.kept, message.Parts[i] = append(m.kept, kept), slices.Concat(before, dataURL, []byte(kept.Mark+`"`), after)
		}
	}
	m.inRows, m.mostInRow = m.inRows+count, max(m.mostInRow, count)
}

// drawer encodes the parts of the synthetic images, and returns what draws a request's.
func (m *images) drawer(s ContentSpec) func(*mathrand.Rand) []loadgen.Attachment {
	var maker *picture.Maker
	if s.Images > 0 {
		maker = picture.NewMaker(s.ImageWidth, s.ImageHeight)
	}
	return func(random *mathrand.Rand) []loadgen.Attachment {
		drawn := make([]loadgen.Attachment, s.Images)
		for i := range drawn {
			drawn[i] = loadgen.Attachment{Mark: mark(len(m.kept) + i), Pieces: maker.Draw(random)}
		}
		return drawn
	}
}

// attach adds the drawn images to the first user's message, and lists all attachments in their order.
func (m *images) attach(messages []loadgen.Message, drawn []loadgen.Attachment) (_ []loadgen.Message, all []loadgen.Attachment) {
	if len(drawn) > 0 && len(messages) > 0 {
		messages = slices.Clone(messages)
		first := &messages[max(0, slices.IndexFunc(messages, func(m loadgen.Message) bool { return m.Role == "user" }))]
		first.JSON = withImages(*first, drawn)
	}
	for _, message := range messages {
		for _, rest := range strings.Split(message.JSON, markOpening)[1:] {
			if number, _ := strconv.Atoi(rest[:markDigits]); number < len(m.kept) {
				all = append(all, m.kept[number])
			} else {
				all = append(all, drawn[number-len(m.kept)])
			}
		}
	}
	return messages, all
}

// withImages puts them after the text, where they leave a shared prefix whole.
func withImages(message loadgen.Message, drawn []loadgen.Attachment) string {
	keys := map[string]any{"role": message.Role}
	if message.JSON != "" {
		_ = json.Unmarshal([]byte(message.JSON), &keys) // it was encoded from valid JSON
	}
	parts, isList := keys["content"].([]any)
	if !isList {
		parts = []any{map[string]string{"type": "text", "text": message.Content}}
	}
	for _, image := range drawn {
		parts = append(parts, json.RawMessage(`{"type":"image_url","image_url":{"url":"data:image/jpeg;base64,`+image.Mark+`"}}`))
	}
	keys["content"] = parts
	return string(encode(keys))
}
