package rows

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/io/textfile/records"
)

const maxMediaBytes = 16 << 20

// mediaKinds names each medium as its MIME type and its content part do.
var mediaKinds = map[meaning]string{images: "image", sounds: "audio", videos: "video"}

func textPart(text string) json.RawMessage {
	return encode(map[string]string{"type": "text", "text": text})
}

// placeholder stands where one of the row's own images belongs.
func placeholder(kind string) json.RawMessage { return encode(map[string]string{"type": kind}) }

// content reads text or a list of parts. Parts that are all text become one text.
func (r *row) content(m *Message, content records.Value) error {
	switch {
	case content.Missing() || content.IsText():
		m.Text = content.Text()
		return nil
	case slices.Contains(toolRoles, m.givenRole) && !content.IsList():
		m.Text = string(content.JSON())
		return nil
	case !content.IsList():
		return errors.New("a message's content must be text, a list of parts or null; correct or remove the row")
	}
	var texts []string
	var parts []json.RawMessage
	onlyText := true
	for _, part := range content.Items() {
		kind := strings.TrimSuffix(strings.TrimPrefix(part.Get("type").Text(), "input_"), "_url")
		text := part
		if part.IsObject() {
			text = part.Get("text", "value", "content")
		}
		medium, isMedium := keys[kind].meaning, mediaKinds[keys[kind].meaning] != "" && part.Get("inputaudio").Missing()
		switch {
		case isMedium:
			written, err := r.mediaPart(medium, part)
			if err != nil {
				return err
			}
			parts, onlyText = append(parts, written), false
		case text.IsText() && (kind == "" || strings.HasSuffix(kind, "text")):
			texts, parts = append(texts, text.Text()), append(parts, textPart(text.Text()))
			if !part.Get("cachecontrol").Missing() {
				parts[len(parts)-1], onlyText = part.JSON(), false
			}
		default:
			parts, onlyText = append(parts, part.JSON()), false
		}
	}
	if m.Text = strings.Join(texts, "\n"); !onlyText {
		m.Parts = parts
	}
	return nil
}

// mediaPart writes a part, or a row's own image, as OpenAI's API takes it. One that names no source is a placeholder.
func (r *row) mediaPart(medium meaning, part records.Value) (json.RawMessage, error) {
	kind, source := mediaKinds[medium], part
	for source.IsObject() {
		source = source.Get("bytes", "data", kind+"url", "url", kind, "source", "value", "path")
	}
	if source.Empty() {
		return placeholder(kind), nil
	}
	url, err := r.mediaURL(kind, source.Text())
	if err == nil && part.Get(kind+"url").Get("url").Text() == url {
		return part.JSON(), nil
	}
	return encode(map[string]any{"type": kind + "_url", kind + "_url": map[string]string{"url": url}}), err
}

// mediaURL leaves a URL for the server to fetch, and embeds base64 or a file. A dataset may come from
// anywhere, so it can name only a file of that medium within its own folder.
func (r *row) mediaURL(kind, source string) (string, error) {
	if scheme, _, _ := strings.Cut(source, ":"); slices.Contains([]string{"http", "https", "data", "file"}, strings.ToLower(scheme)) {
		if _, encoded, inline := strings.Cut(source, ";base64,"); inline && strings.EqualFold(scheme, "data") && !isBase64(encoded) {
			return "", fmt.Errorf("the data URL of the %s is empty, or is not base64; correct or remove the row", kind)
		}
		return source, nil
	}
	data, err := base64.StdEncoding.DecodeString(source)
	if err != nil {
		r.namesFile = true
		if data, err = readWithin(r.folder, source); err != nil {
			return "", fmt.Errorf("cannot read the %s %.80q (%w); put it under the dataset's folder, or give a URL or a data URL", kind, source, err)
		}
	}
	mime := http.DetectContentType(data)
	if !strings.HasPrefix(mime, kind+"/") {
		return "", fmt.Errorf("%.80q is in no known %s format; give a URL or a data URL", source, kind)
	}
	return "data:" + mime + ";base64," + base64.StdEncoding.EncodeToString(data), nil
}

// isBase64 takes it with or without padding.
func isBase64(text string) bool {
	size, err := io.Copy(io.Discard, base64.NewDecoder(base64.RawStdEncoding, strings.NewReader(strings.TrimRight(text, "=\r\n"))))
	return size > 0 && err == nil
}

func readWithin(folder, path string) ([]byte, error) {
	if absolute, err := filepath.Abs(folder); err == nil && filepath.IsAbs(path) {
		path, _ = filepath.Rel(absolute, path) // both are absolute
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat(path); err != nil {
		return nil, errors.Unwrap(err)
	} else if !info.Mode().IsRegular() || info.Size() > maxMediaBytes {
		return nil, errors.New("it is not a file within the limit of 16 MiB")
	}
	file, err := root.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxMediaBytes))
}

// attachMedia puts the row's own images into the messages' placeholders, and the rest before the first user's text.
func (r *row) attachMedia(messages []Message) error {
	for _, medium := range []meaning{videos, sounds, images} {
		var sources []records.Value
		for _, field := range r.given[medium] {
			sources = append(sources, contents(field.Unwrapped())...)
		}
		kind := mediaKinds[medium]
		for i := range messages {
			m := &messages[i]
			for j := range m.Parts {
				if string(m.Parts[j]) != string(placeholder(kind)) {
					continue
				} else if len(sources) == 0 {
					return fmt.Errorf("a message has an %s part without its %s; give it a URL, or remove it", kind, kind)
				}
				var err error
				if m.Parts[j], err = r.mediaPart(medium, sources[0]); err != nil {
					return err
				}
				sources = sources[1:]
			}
			if marks := min(strings.Count(m.Text, "<"+kind+">"), len(sources)); marks > 0 && m.Parts == nil { // as LLaVA has them
				m.Text = strings.TrimSpace(strings.Replace(m.Text, "<"+kind+">", "", marks))
				if err := r.attach(m, medium, sources[:marks]); err != nil {
					return err
				}
				sources = sources[marks:]
			}
		}
		if first := slices.IndexFunc(messages, func(m Message) bool { return m.Role == "user" }); first >= 0 && len(sources) > 0 {
			if err := r.attach(&messages[first], medium, sources); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *row) attach(m *Message, medium meaning, sources []records.Value) error {
	var parts []json.RawMessage
	for _, source := range sources {
		part, err := r.mediaPart(medium, source)
		if err != nil {
			return err
		}
		parts = append(parts, part)
	}
	if m.Parts == nil && m.Text != "" {
		m.Parts = []json.RawMessage{textPart(m.Text)}
	}
	m.Parts = append(parts, m.Parts...)
	return nil
}
