package sim

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// reply writes one request's answer in its API's form. Once the client has left,
// writes fail and the request's context ends, so only sendTokens checks them.
type reply struct {
	w       http.ResponseWriter
	request request
	job     job
	model   string
	number  int64
	// brokenOff leaves out the finish reasons.
	brokenOff bool
	// short leaves out half of the vectors or scores.
	short bool

	position int    // of the last token sent
	sent     int    // tokens of all choices
	sequence int    // of the next typed event
	opening  []byte // of each event, up to its list of choices
	events   []byte
}

func (r *reply) sendHeaders() {
	kind := "application/json"
	if r.request.Stream {
		kind = "text/event-stream; charset=utf-8"
		envelope := encode(r.envelope())
		r.opening = fmt.Appendf(nil, `data: %s,"choices":[`, envelope[:len(envelope)-1])
	}
	r.w.Header().Set("Content-Type", kind)
	_ = http.NewResponseController(r.w).Flush()
}

func (r *reply) envelope() object {
	prefix, kind := "cmpl-", "text_completion"
	if r.request.api == chatAPI {
		prefix, kind = "chatcmpl-", "chat.completion"
		if r.request.Stream {
			kind += ".chunk"
		}
	}
	return object{"id": prefix + strconv.FormatInt(r.number, 10), "object": kind, "created": time.Now().Unix(), "model": r.model}
}

// sendTokens streams every token up to position in one write, an event each.
func (r *reply) sendTokens(position int) error {
	if r.events = r.events[:0]; r.request.script != nil {
		r.appendScripted(position)
	} else if r.request.api.typed() {
		r.appendTypedTokens(position)
	} else {
		r.appendTokens(position)
	}
	if _, err := r.w.Write(r.events); err != nil {
		return err
	}
	return http.NewResponseController(r.w).Flush()
}

// appendTokens puts events together as bytes because this is the server's hot path.
func (r *reply) appendTokens(position int) {
	before, after := `"text":" `, `"`
	if r.request.api == chatAPI {
		before, after = `"delta":{"content":" `, `"}`
		if r.position == 0 {
			for choice := range r.job.lengths {
				r.appendEvent(choice, "", `"delta":{"role":"assistant","content":""}`)
			}
		}
	}
	for ; r.position < position; r.position++ {
		for choice, length := range r.job.lengths {
			if r.position >= length {
				continue
			}
			reason := ""
			if r.position == length-1 && !r.brokenOff {
				reason = r.finishReason(length)
			}
			r.sent++
			r.appendEvent(choice, reason, before, outputToken(choice, r.position), after)
		}
	}
}

func (r *reply) appendEvent(choice int, reason string, content ...string) {
	event := append(append(r.events, r.opening...), `{"index":`...)
	event = append(strconv.AppendInt(event, int64(choice), 10), ',')
	for _, piece := range content {
		event = append(event, piece...)
	}
	event = append(event, `,"logprobs":null,"finish_reason":`...)
	if reason == "" {
		event = append(event, "null"...)
	} else {
		event = strconv.AppendQuote(event, reason)
	}
	event = append(event, "}]"...)
	if options := r.request.StreamOptions; options.IncludeUsage && options.ContinuousUsage {
		// As in vLLM, a running count is its own choice's.
		tokens := r.position + 1
		if r.sent == 0 {
			tokens = 0
		}
		event = r.usage(tokens).appendTo(append(event, `,"usage":`...))
	}
	r.events = append(event, "}\n\n"...)
}

func (r *reply) finishReason(length int) string {
	if length == r.request.limit {
		return "length"
	}
	return "stop"
}

type usage struct {
	Prompt     int            `json:"prompt_tokens"`
	Completion int            `json:"completion_tokens"`
	Total      int            `json:"total_tokens"`
	Details    *promptDetails `json:"prompt_tokens_details,omitempty"`
}

func (u usage) appendTo(event []byte) []byte {
	event = strconv.AppendInt(append(event, `{"prompt_tokens":`...), int64(u.Prompt), 10)
	event = strconv.AppendInt(append(event, `,"completion_tokens":`...), int64(u.Completion), 10)
	event = strconv.AppendInt(append(event, `,"total_tokens":`...), int64(u.Total), 10)
	if u.Details != nil {
		event = append(strconv.AppendInt(append(event, `,"prompt_tokens_details":{"cached_tokens":`...), int64(u.Details.Cached), 10), '}')
	}
	return append(event, '}')
}

type promptDetails struct {
	Cached int `json:"cached_tokens"`
}

func (r *reply) usage(outputTokens int) usage {
	counted := usage{Prompt: r.job.promptTokens, Completion: outputTokens, Total: r.job.promptTokens + outputTokens}
	if r.job.prefix != nil {
		counted.Details = &promptDetails{r.job.prefix.cached}
	}
	return counted
}

const doneEvent = "data: [DONE]\n\n"

func (r *reply) end() {
	if !r.request.Stream {
		writeJSON(r.w, http.StatusOK, r.whole())
		return
	}
	if r.request.api.typed() {
		r.endTyped(nil)
		return
	}
	if r.request.StreamOptions.IncludeUsage {
		fmt.Fprintf(r.w, "%s],\"usage\":%s}\n\n", r.opening, encode(r.usage(r.sent)))
	}
	fmt.Fprint(r.w, doneEvent)
}

func (r *reply) endWithError(cause *refusal) {
	if !r.request.Stream {
		writeJSON(r.w, http.StatusOK, object{"error": cause})
		return
	}
	if r.request.api.typed() {
		r.endTyped(cause)
		return
	}
	fmt.Fprintf(r.w, "data: %s\n\n%s", encode(object{"error": cause}), doneEvent)
}

// endEarly leaves a stream as it is, and cuts any other body in half.
func (r *reply) endEarly() {
	if !r.request.Stream {
		body := encode(r.whole())
		r.sendHeaders()
		_, _ = r.w.Write(body[:len(body)/2])
	}
}

// whole is the body of a reply that is not streamed.
func (r *reply) whole() object {
	if r.request.script != nil {
		return r.wholeScripted()
	}
	switch r.request.api {
	case embeddingsAPI, rerankAPI:
		return r.pooled()
	case responsesAPI:
		return r.response()
	case messagesAPI:
		return r.message([]object{{"type": "text", "text": outputText(0, r.job.longest)}}, r.job.longest)
	}
	choices := make([]any, len(r.job.lengths))
	for index, length := range r.job.lengths {
		text, reason := outputText(index, length), r.finishReason(length)
		switch r.request.api {
		case completionsAPI:
			choices[index] = object{"index": index, "finish_reason": reason, "text": text}
			if r.request.TokenIDs {
				choices[index] = r.withLogprobs(index, length)
			}
		case chatAPI:
			choices[index] = object{"index": index, "finish_reason": reason, "message": object{"role": "assistant", "content": text}}
		case predictAPI:
			choices[index] = text
		}
	}
	total := r.usage(r.job.outputTokens(r.job.longest))
	if r.request.api == predictAPI {
		return object{"predictions": choices, "usage": total}
	}
	body := r.envelope()
	body["choices"], body["usage"] = choices, total
	return body
}
