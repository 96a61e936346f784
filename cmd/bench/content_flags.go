package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/scenarios"
)

// maxJSONBytes leaves room in the stored scenario, which holds the file's text.
const maxJSONBytes = 256 << 10

// addContentFlags adds the flags for what a chat holds beside its text.
func (a *attachFlags) addContentFlags(flags *pflag.FlagSet) {
	workload := &a.scenario.Workload
	flags.IntVar(&workload.Images, a.key("images", "workload.images"), 0, "synthetic images in each request, all different")
	flags.StringVar(&workload.ImageSize, a.key("image-size", "workload.image_size"), "", "width and height of each image in pixels (default 1024x768)")
	flags.Var(newJSONFile(&workload.Tools), a.key("tools", "workload.tools"), "JSON file with a list of tools to offer; the replies' calls are checked")
	flags.StringVar((*string)(&workload.ToolChoice), a.key("tool-choice", "workload.tool_choice"), "", "auto, required, none, or the name of the tool to call (default: not sent)")
	flags.Var(newJSONFile(&workload.ResponseFormat), a.key("response-format", "workload.response_format"), "JSON file with a schema or a response_format; the replies are checked against it")
	flags.BoolVar(&a.scenario.Sweep.SaveReplies, a.key("save-replies", "sweep.save_replies"), false, "store each reply's text, reasoning and tool calls in the run's folder")
}

// newJSONFile takes a file's text, so that the stored run needs no file. It also takes the JSON itself.
func newJSONFile(target *scenarios.JSON) pflag.Value {
	return &parsedValue{kind: "file", parse: func(path string) error {
		if *target = scenarios.JSON(strings.TrimSpace(path)); !target.IsWord() {
			return nil
		}
		text, err := textfile.Read(path, maxJSONBytes)
		if err != nil {
			return err
		}
		if syntax, broken := json.Unmarshal(text, new(json.RawMessage)).(*json.SyntaxError); broken { //nolint:errorlint // it is not wrapped
			return fmt.Errorf("%s:%d: %w", path, 1+strings.Count(string(text[:syntax.Offset]), "\n"), syntax)
		}
		*target = scenarios.JSON(text)
		return nil
	}}
}
