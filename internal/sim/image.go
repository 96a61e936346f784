package sim

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"image"
	_ "image/gif" // the formats whose sizes are read
	_ "image/jpeg"
	_ "image/png"
	"strings"
)

const (
	// An image takes a token for each patch of so many pixels square, as in Qwen2.5-VL.
	patchPixels, mostImageTokens = 28, 16384
	// unseenImageTokens are for an image at a URL, which is never fetched, or in another format.
	unseenImageTokens = 1024
)

// contentPart is a part of a message, as any of the APIs spells it.
type contentPart struct {
	Text     string
	ImageURL json.RawMessage `json:"image_url"`
	Source   struct{ URL, Data string }
}

// words gives an image a word for each of its tokens. Equal images have equal words, which a prefix cache can hold.
func (p contentPart) words() string {
	var nested struct{ URL string }
	if json.Unmarshal(p.ImageURL, &nested) != nil {
		_ = json.Unmarshal(p.ImageURL, &nested.URL) // a part without one is not an image
	}
	source := cmp.Or(nested.URL, p.Source.Data, p.Source.URL)
	if source == "" {
		return p.Text
	}
	tokens, data := unseenImageTokens, source[strings.IndexByte(source, ',')+1:]
	if size, _, err := image.DecodeConfig(base64.NewDecoder(base64.StdEncoding, strings.NewReader(data))); err == nil {
		patches := func(pixels int) int { return min((pixels+patchPixels-1)/patchPixels, mostImageTokens) }
		tokens = min(patches(size.Width)*patches(size.Height), mostImageTokens)
	}
	return strings.Repeat(fmt.Sprintf("%x ", crc32.ChecksumIEEE([]byte(source))), tokens)
}
