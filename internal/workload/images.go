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
	kept []keptMedia
	// inRows also counts those that a server fetches, tailed is those that take a tail, and mostInRow is the most that one row has.
	inRows, tailed, mostInRow int
}

type keptMedia struct {
	mark   string
	base64 []byte
	// takesTail marks an image that gets random bytes after its end. Decoders ignore them, and vLLM's caches, which hash the file, miss.
	takesTail bool
}

// drawing is what makes the images of one request, or one conversation, its own.
type drawing struct {
	synthetic []loadgen.Attachment
	// tail is base64.
	tail []byte
}

var (
	mediaPart = regexp.MustCompile(`"type": ?"(image_url|audio_url|video_url|input_audio)"`)
	dataURL   = []byte(";base64,")
	// endedImage is the base64 of a format that marks its own end: JPEG, PNG, GIF or WebP.
	endedImage = regexp.MustCompile(`^(/9j/|iVBORw0KGg|R0lGOD|UklGR.{6}XRUJQ)`)
)

// setAside replaces the base64 in a row's messages with marks.
func (m *images) setAside(messages []rows.Message, reuse bool) {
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
			kept := keptMedia{mark: mark(len(m.kept)), base64: data}
			if !reuse && kept.openEnd() {
				m.tailed++
			}
			m.kept, message.Parts[i] = append(m.kept, kept), slices.Concat(before, dataURL, []byte(kept.mark+`"`), after)
		}
	}
	m.inRows, m.mostInRow = m.inRows+count, max(m.mostInRow, count)
}

// openEnd turns an image's padding into bytes of zero, so that more base64 can follow. It leaves anything else as it is.
func (k *keptMedia) openEnd() bool {
	data := k.base64
	if bytes.Contains(data, []byte(`\`)) {
		data = []byte(strings.NewReplacer(`\/`, "/", `\n`, "", `\r`, "").Replace(string(data)))
	}
	if !endedImage.Match(data) || bytes.Contains(data, []byte(`\`)) {
		return false
	}
	data = bytes.TrimRight(data, "=")
	k.base64, k.takesTail = slices.Concat(data, bytes.Repeat([]byte("A"), -len(data)&3)), true
	return true
}

func (k *keptMedia) with(tail []byte) loadgen.Attachment {
	if !k.takesTail {
		tail = nil
	}
	return loadgen.Attachment{Mark: k.mark, Pieces: [][]byte{k.base64, tail}}
}

// drawer encodes the parts of the synthetic images, and returns what draws a request's.
func (m *images) drawer(s ContentSpec) func(*mathrand.Rand) drawing {
	var maker *picture.Maker
	if s.Images > 0 {
		maker = picture.NewMaker(s.ImageWidth, s.ImageHeight)
	}
	return func(random *mathrand.Rand) drawing {
		drawn := drawing{synthetic: make([]loadgen.Attachment, s.Images)}
		for i := range drawn.synthetic {
			drawn.synthetic[i] = loadgen.Attachment{Mark: mark(len(m.kept) + i), Pieces: maker.Draw(random)}
		}
		if m.tailed > 0 {
			drawn.tail = fmt.Appendf(nil, "%016x", random.Uint64()) // these digits are also base64
		}
		return drawn
	}
}

// attach adds the drawn images to the first user's message, and lists all attachments in their order.
func (m *images) attach(messages []loadgen.Message, drawn drawing) (_ []loadgen.Message, all []loadgen.Attachment) {
	if len(drawn.synthetic) > 0 && len(messages) > 0 {
		messages = slices.Clone(messages)
		first := &messages[max(0, slices.IndexFunc(messages, func(m loadgen.Message) bool { return m.Role == "user" }))]
		first.JSON = withImages(*first, drawn.synthetic)
	}
	for _, message := range messages {
		for _, rest := range strings.Split(message.JSON, markOpening)[1:] {
			if number, _ := strconv.Atoi(rest[:markDigits]); number < len(m.kept) {
				all = append(all, m.kept[number].with(drawn.tail))
			} else {
				all = append(all, drawn.synthetic[number-len(m.kept)])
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
