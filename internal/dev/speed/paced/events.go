package paced

import (
	"fmt"
	"strconv"
)

// The events have all of vLLM's fields, so that they cost a client as much to decode.
const (
	streamHead = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream; charset=utf-8\r\nTransfer-Encoding: chunked\r\n\r\n"
	usage      = `"usage":{"prompt_tokens":%d,"total_tokens":%d,"completion_tokens":%d}`

	textHead   = `{"id":"cmpl-5f2c9d0e7b1a4c38a6d4e9f0b2c7a183","object":"text_completion","created":1790000000,"model":"` + Model + `",`
	textChoice = `"choices":[{"index":0,"text":" word","logprobs":null,"finish_reason":%s,"stop_reason":null,` +
		`"prompt_token_ids":null,"token_ids":null}],"usage":null}`

	chatHead = `{"id":"chatcmpl-819273e869d4efab","object":"chat.completion.chunk","created":1790000000,"model":"` + Model + `",`
	chatRole = `"choices":[{"index":0,"delta":{"role":"assistant","content":""},"logprobs":null,"finish_reason":null}],` +
		usage + `,"prompt_token_ids":null,"prompt_text":null}`
	chatChoice = `"choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":%s,"token_ids":null}],` + usage + `}`
)

// shape is all that a reply's bytes depend on.
type shape struct {
	chat          bool
	input, output int
}

// writes has the bytes to send for each token. The last has all that follows it.
func (s shape) writes() [][]byte {
	writes := make([][]byte, s.output)
	for i := range writes {
		writes[i] = []byte(s.token(i + 1))
	}
	return writes
}

// token has running usage in a chat whether or not it was asked for, as under vLLM's
// --enable-force-include-usage, so that every client reads the same bytes.
func (s shape) token(n int) string {
	head := textHead
	if s.chat {
		head = chatHead
	}
	finish := "null"
	end := ""
	if n == s.output {
		finish = strconv.Quote("length")
		end = chunk(head+`"choices":[],`+usage+"}", s.input, s.input+n, n) + chunk("[DONE]") + "0\r\n\r\n"
	}
	if !s.chat {
		return chunk(head+textChoice, finish) + end
	}
	role := ""
	if n == 1 {
		role = chunk(head+chatRole, s.input, s.input, 0)
	}
	if n == s.output {
		finish += `,"stop_reason":null`
	}
	return role + chunk(head+chatChoice, finish, s.input, s.input+n, n) + end
}

func chunk(format string, args ...any) string {
	event := "data: " + fmt.Sprintf(format, args...) + "\n\n"
	return fmt.Sprintf("%x\r\n%s\r\n", len(event), event)
}
