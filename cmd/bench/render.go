package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/loadgen"
)

const maxRenderedPrompts = 100_000

func newRenderCommand() *cobra.Command {
	var sets []string
	var prompts int
	cmd := &cobra.Command{
		Use:   "render SCENARIO",
		Short: "Print a scenario's manifests, server commands or prompts, without running anything",
		Long: `Print each run's manifests or server command, or with --prompts its first requests as
JSON lines. It needs no network and changes nothing.

These are the prompts of the stress check. A real run starts each with new random words,
so that the prefix cache cannot hit, and fits its length to the server's tokenizer.`,
		Example: `  bench render smollm2-cpu
  bench render my.yaml --prompts 3 --set workload.dataset=chats.jsonl`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if prompts < 0 || prompts > maxRenderedPrompts {
				return failure.Input("--prompts must be from 0 to %d", maxRenderedPrompts)
			}
			scenario, err := loadScenario(args[0], sets)
			if err != nil {
				return err
			}
			renderings, err := pipeline.Render(cmd.Context(), scenario, prompts)
			if err != nil {
				return err
			}
			shown := map[string]bool{}
			for _, rendering := range renderings {
				for _, note := range rendering.Notes {
					if !shown[note] {
						warn(cmd, note)
					}
					shown[note] = true
				}
				if err := printRendering(cmd.OutOrStdout(), rendering, prompts > 0); err != nil {
					return err
				}
			}
			return nil
		},
	}
	cmd.Flags().StringArrayVar(&sets, "set", nil, "change a key of the scenario, as path=value; repeatable")
	cmd.Flags().IntVar(&prompts, "prompts", 0, "print this many requests instead of the commands")
	return cmd
}

func printRendering(out io.Writer, rendering pipeline.Rendering, asPrompts bool) error {
	if !asPrompts {
		line := shellescape.QuoteCommand(rendering.Command)
		if rendering.Manifests != nil {
			line = "---\n" + strings.TrimSpace(strings.TrimPrefix(string(rendering.Manifests), "---"))
		}
		if line == "" {
			line = "# this target starts no program"
		}
		if rendering.Launch != "" {
			line = "# " + strings.ReplaceAll(rendering.Launch, "\n", "\n# ") + "\n" + line
		}
		if rendering.Label != "" {
			line = "# " + rendering.Label + "\n" + line
		}
		_, err := fmt.Fprintln(out, console.Plain(line))
		return err
	}
	for _, request := range rendering.Requests {
		if err := printRequest(out, rendering.Label, request); err != nil {
			return err
		}
	}
	return nil
}

func printRequest(out io.Writer, label string, request loadgen.Request) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(struct {
		Run       string            `json:"run,omitempty"`
		Class     string            `json:"class,omitempty"`
		Prompt    string            `json:"prompt,omitempty"`
		Messages  []loadgen.Message `json:"messages,omitempty"`
		Inputs    []string          `json:"inputs,omitempty"`
		MaxTokens int               `json:"max_tokens,omitempty"`
	}{label, request.Class, request.Prompt, request.WholeMessages(), request.Inputs, request.MaxTokens})
	if err == nil && len(request.Fields) > 0 {
		err = encoder.Encode(request.Fields)
	}
	if err != nil {
		return err
	}
	_, err = out.Write(bytes.Replace(line.Bytes(), []byte("}\n{"), []byte(","), 1)) // the two objects become one
	return err
}
