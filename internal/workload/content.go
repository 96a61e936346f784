package workload

// What a request holds beside its text: images, tools and a response format.

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/workload/form"
	"github.com/servebench/servebench/internal/workload/rows"
	"github.com/servebench/servebench/loadgen"
)

// ContentSpec is what each request gets beside its text.
type ContentSpec struct {
	Images, ImageWidth, ImageHeight int
	// Tools and ResponseFormat are JSON, and ToolChoice is JSON or a word. A row's own replace them.
	Tools, ToolChoice, ResponseFormat string
	// ExtraBody replaces both, so replies are judged by it.
	ExtraBody map[string]any
}

// content adds those to the requests of a source.
type content struct {
	*Spec
	images
	// fields are the settings', in the chat API's form.
	fields map[string]json.RawMessage
	// replaced has the JSON of ExtraBody's fields; empty for one that it removes.
	replaced map[string]string
	// rules has one for each ask that a request can make.
	rules map[form.Ask]*form.Rule
}

// RequestFields are the tools, their choice and the format, as the chat API takes them.
func (s ContentSpec) RequestFields() map[string]json.RawMessage {
	fields := map[string]json.RawMessage{}
	if s.Tools != "" {
		fields["tools"] = wrapTools(s.Tools)
	}
	switch choice := s.ToolChoice; {
	case choice == "":
	case choice[0] == '{':
		fields["tool_choice"] = json.RawMessage(choice)
	case slices.Contains([]string{"auto", "required", "none"}, choice):
		fields["tool_choice"] = encode(choice)
	default:
		fields["tool_choice"] = encode(map[string]any{"type": "function", "function": map[string]string{"name": choice}})
	}
	var format struct{ Type any }
	if json.Unmarshal([]byte(s.ResponseFormat), &format) == nil {
		fields["response_format"] = json.RawMessage(s.ResponseFormat)
		if !slices.Contains([]any{"json_schema", "json_object", "text", "structural_tag"}, format.Type) {
			fields["response_format"] = json.RawMessage(`{"type":"json_schema","json_schema":{"name":"reply","schema":` + s.ResponseFormat + `}}`)
		}
	}
	return fields
}

// wrapTools also takes bare functions and Anthropic's tools, as a dataset's rows may have them.
func wrapTools(list string) json.RawMessage {
	var tools []map[string]json.RawMessage
	if json.Unmarshal([]byte(list), &tools) != nil {
		return json.RawMessage(list) // its rule says what is wrong
	}
	for i, tool := range tools {
		if schema := tool["input_schema"]; schema != nil {
			tool["parameters"] = schema
		}
		if tool["name"] != nil {
			delete(tool, "type")
			delete(tool, "input_schema")
			tools[i] = map[string]json.RawMessage{"type": encode("function"), "function": encode(tool)}
		}
	}
	return encode(tools)
}

// encode is for values that were read from valid JSON.
func encode(value any) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}

// loadContent checks the settings' and the rows' schemas. It leaves the workload without content if it is all text.
func (w *Workload) loadContent() error {
	if len(w.agents) > 0 && w.spec.Content.NeedsChat() {
		return failure.Input("agent sessions set their own lengths; leave out --images, --tools and --response-format")
	}
	c := &content{Spec: &w.spec, fields: w.spec.Content.RequestFields(), replaced: map[string]string{}, rules: map[form.Ask]*form.Rule{}}
	schemas := form.Schemas{}
	if _, err := c.askOf(c.fieldsWith(nil)).Rule(schemas); err != nil {
		return failure.Input("%w; correct --tools, --tool-choice or --response-format (workload.tools, tool_choice, response_format)", err)
	}
	for name, value := range c.Content.ExtraBody {
		if c.replaced[name] = ""; value != nil {
			c.replaced[name] = string(encode(value))
		}
	}
	var unread []error
	learn := func(own map[string]json.RawMessage, source string) {
		ask := c.askOf(c.fieldsWith(own))
		if _, known := c.rules[ask]; known || ask == (form.Ask{}) {
			return
		}
		var err error
		if c.rules[ask], err = ask.Rule(schemas); err != nil {
			unread = append(unread, fmt.Errorf("%s: %w", source, err))
		}
	}
	learn(nil, "workload.extra_body")
	// The extra body may be in a server's own form, and every row then has its fault.
	checksRows := len(unread) == 0
	for _, first := range w.conversations {
		for _, row := range append([]rows.Conversation{first}, first.Later...) {
			learn(row.Fields, fmt.Sprintf("%s:%d", w.Name(), cmp.Or(row.Line, first.Line)))
			c.setAside(row.Written, c.ReusePrompts)
		}
	}
	if i := slices.IndexFunc(unread, func(err error) bool { return errors.As(err, new(form.Misshapen)) }); i >= 0 && checksRows {
		return failure.Input("%w; correct or remove the row", unread[i])
	}
	// A server may take what is not strictly a schema, so such rows are still sent.
	if len(unread) > 0 {
		w.note("%v. Replies are judged without the part that cannot be read, so too many may count as valid (different tools or formats like this: %d).", unread[0], len(unread))
	}
	if c.Forced && len(c.rules) > 0 {
		clear(c.rules)
		w.note("Forced replies go on past their end, so their tool calls and JSON are not judged. To judge them, use --output natural (workload.output).")
	}
	if same := c.inRows - c.tailed; same > 0 && !c.ReusePrompts {
		w.note("%s: the same %d linked images, sounds or videos are sent at every point and in every run, and a server that caches them skips their encoding, which flatters TTFT. "+
			"Start vLLM with --mm-processor-cache-gb 0 and --no-enable-prefix-caching, or put images in the dataset as JPEG, PNG, GIF or WebP.", w.Name(), same)
	}
	if c.tailed > 0 {
		w.note("%s: each request's images end in random bytes, so vLLM's caches miss. Their pixels repeat, so a server that hashes those, as SGLang does, "+
			"may skip their encoding, which flatters TTFT. There, turn that cache off, or use --images (workload.images).", w.Name())
	}
	if c.Content.Images+c.inRows+len(c.fields)+len(c.rules) > 0 {
		w.content = c
	}
	return nil
}

// NeedsChat reports settings that only an API with messages can carry.
func (s ContentSpec) NeedsChat() bool { return s.Images > 0 || s.Tools+s.ResponseFormat != "" }

// fieldsWith gives a request's fields. The result may be shared.
func (c *content) fieldsWith(own map[string]json.RawMessage) map[string]json.RawMessage {
	if len(c.fields) == 0 {
		return own
	}
	fields := maps.Clone(c.fields)
	if fields["tools"] == nil && own["tools"] == nil {
		delete(fields, "tool_choice") // servers refuse it alone
	}
	maps.Copy(fields, own)
	return fields
}

func (c *content) askOf(fields map[string]json.RawMessage) form.Ask {
	return form.AskOf(func(name string) string {
		if value, replaced := c.replaced[name]; replaced {
			return value
		}
		return string(fields[name])
	})
}

// around leaves a source as it is where there is no content.
func (c *content) around(source loadgen.Source) loadgen.Source {
	if c == nil || source == nil {
		return source
	}
	draw := c.drawer(c.Content)
	return func(series string, index int) loadgen.Request {
		return c.addTo(source(series, index), draw(c.salted("images", series, index)))
	}
}

// addTo also adds to the turns that follow, whose history holds the same images.
func (c *content) addTo(request loadgen.Request, drawn drawing) loadgen.Request {
	request.Fields, request.Content = c.fieldsWith(request.Fields), &loadgen.Content{}
	request.Messages, request.Content.Attachments = c.attach(request.Messages, drawn)
	if rule := c.rules[c.askOf(request.Fields)]; rule != nil {
		request.Content.Judge = rule.Judge
	}
	if next := request.Next; next != nil {
		request.Next = func(reply string) (loadgen.Request, time.Duration) {
			following, think := next(reply)
			return c.addTo(following, drawn), think
		}
	}
	return request
}

// SpareTokens is room for what a request holds beside Longest's tokens. Only a reply's usage tells their number, so it errs towards too many.
func (w *Workload) SpareTokens() (tokens int) {
	// A model that cuts an image into tiles takes up to about tiledTokens, and one that does not up to a token for 16 by 16 pixels.
	const tiledTokens, tokenPixels, toolPreamble = 3400, 16 * 16, 256
	if w.content == nil {
		return 0
	}
	s := w.spec.Content
	if s.Tools != "" {
		tokens = toolPreamble + len(s.Tools)/2
	}
	return tokens + s.Images*max(tiledTokens, s.ImageWidth*s.ImageHeight/tokenPixels) + w.content.mostInRow*tiledTokens
}
