package scenarios

// The rules on images, tools and response formats.

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
)

const (
	maxImages        = 64
	leastImageSide   = 64
	maxImageSide     = 4096
	defaultImageSize = "1024x768"
	// maxMegapixels makes a request of about 13 MB.
	maxMegapixels = 40
)

// ImagePixels gives the sides of a synthetic image; zero for one that cannot be read.
func (w Workload) ImagePixels() (width, height int) {
	across, down, _ := strings.Cut(cmp.Or(w.ImageSize, defaultImageSize), "x")
	width, _ = strconv.Atoi(across)
	height, _ = strconv.Atoi(down)
	return width, height
}

func (w *Workload) normalizeContent() {
	w.Tools, w.ToolChoice, w.ResponseFormat = w.Tools.compact(), w.ToolChoice.compact(), w.ResponseFormat.compact()
	// The default is written out, so that leaving it out gives the same hash.
	if w.ImageSize = strings.ToLower(strings.TrimSpace(w.ImageSize)); w.Images > 0 {
		w.ImageSize = cmp.Or(w.ImageSize, defaultImageSize)
	}
}

func (c checker) content() {
	w := c.Workload
	c.count("workload.images", w.Images, 0, maxImages)
	switch width, height := w.ImagePixels(); {
	case w.Images == 0:
		c.require(w.ImageSize == "", "workload.image_size", "needs workload.images")
	case min(width, height) < leastImageSide || max(width, height) > maxImageSide:
		c.fail("workload.image_size", "must be a width and a height from %d to %d pixels, as in %s, not %s", leastImageSide, maxImageSide, defaultImageSize, quote(w.ImageSize))
	case w.Images <= maxImages:
		c.require(w.Images*width*height <= maxMegapixels*1e6, "workload.images", "%d images of %s exceed the limit of %d megapixels in a request; lower either",
			w.Images, w.ImageSize, maxMegapixels)
	}
	isJSON := func(path string, value JSON, opening, wanted string) {
		if value == "" {
			return
		}
		err := json.Unmarshal([]byte(value), new(json.RawMessage))
		if !strings.HasPrefix(string(value), opening) {
			c.fail(path, "must be %s", wanted)
		} else if err != nil {
			c.fail(path, "is not valid JSON: %v", err)
		}
	}
	isJSON("workload.tools", w.Tools, "[", "a list of tools, as the chat API takes it")
	isJSON("workload.response_format", w.ResponseFormat, "{", "a JSON schema, or a response format as the chat API takes it")
	if !w.ToolChoice.IsWord() {
		isJSON("workload.tool_choice", w.ToolChoice, "{", "auto, required, none, a tool's name, or an object")
	}
	c.require(w.ToolChoice == "" || w.Tools != "" || w.Dataset != "", "workload.tool_choice", "needs workload.tools, or a dataset with tools")
	c.require(w.Trace == "" || w.Images == 0 && w.Tools+w.ResponseFormat == "", "workload.trace",
		"sets the requests' lengths, so it cannot be given with workload.images, workload.tools or workload.response_format")
}
