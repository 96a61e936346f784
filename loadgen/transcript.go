package loadgen

import (
	"bytes"
	"context"
	"slices"

	"github.com/servebench/servebench/results"
)

// transcript keeps what a choice does not, for a reply that is to be judged or saved.
type transcript struct {
	// reasoning is JSON string content, for each choice.
	reasoning [][]byte
	// events are those that may hold a part of a tool call. They are read after the reply's end.
	events [][]byte
}

// newTranscript is nil unless something will read it.
func newTranscript(options *Options, request *Request) *transcript {
	if options.SaveReplies == nil && (request.Content == nil || request.Content.Judge == nil) {
		return nil
	}
	return &transcript{reasoning: make([][]byte, options.Choices)}
}

func (t *transcript) add(p *payload, event []byte) {
	onlyText := len(p.choices) > 0
	for i := range p.choices {
		delta := &p.choices[i]
		place := min(max(delta.index, 0), len(t.reasoning)-1)
		t.reasoning[place] = append(t.reasoning[place], delta.reasoning...)
		onlyText = onlyText && delta.size() > 0 && len(delta.call) == 0 && !delta.opaque
	}
	if !onlyText {
		t.events = append(t.events, bytes.Clone(event))
	}
}

// outputs puts each choice together.
func (x *exchange) outputs() []results.Output {
	calls := make([]callList, len(x.choices))
	for _, event := range x.transcript.events {
		readCalls(calls, event)
	}
	outputs := make([]results.Output, len(x.choices))
	for i := range x.choices {
		c := &x.choices[i]
		// After a call, servers may give tool_calls as the finish reason even where the limit ended it.
		tokens := c.reported
		if len(x.choices) == 1 {
			tokens = x.tokens.last.output
		}
		outputs[i] = results.Output{
			Text: unescape(c.escaped), Reasoning: unescape(x.transcript.reasoning[i]), ToolCalls: calls[i].joined(),
			AtLimit: c.atLimit || x.request.MaxTokens > 0 && tokens >= x.request.MaxTokens,
		}
	}
	return outputs
}

// reviewAfter adds judging and saving to the work that is done off the worker's path, which may be nil.
func (x *exchange) reviewAfter(earlier func(context.Context, *results.Sample), hide func(string) string) func(context.Context, *results.Sample) {
	return func(ctx context.Context, sample *results.Sample) {
		if earlier != nil {
			earlier(ctx, sample)
		}
		outputs := x.outputs()
		if content := x.request.Content; content != nil && content.Judge != nil && sample.OK() {
			sample.Form = content.Judge(outputs)
		}
		if hide == nil || !sample.OK() && !slices.ContainsFunc(x.choices, func(c choice) bool { return c.hasOutput }) {
			return
		}
		for i := range outputs {
			output := &outputs[i]
			output.Text, output.Reasoning = hide(output.Text), hide(output.Reasoning)
			for j, call := range output.ToolCalls {
				output.ToolCalls[j] = results.ToolCall{Name: hide(call.Name), Arguments: hide(call.Arguments)}
			}
		}
		sample.Reply = &outputs
	}
}
