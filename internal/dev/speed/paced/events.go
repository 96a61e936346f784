package paced

import "fmt"

const (
	streamHead = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream; charset=utf-8\r\nTransfer-Encoding: chunked\r\n\r\n"
	// The events have all of vLLM's fields, so that they cost a client as much to decode.
	eventHead = `{"id":"cmpl-5f2c9d0e7b1a4c38a6d4e9f0b2c7a183","object":"text_completion","created":1790000000,"model":"` + Model + `",`
	choice    = `"choices":[{"index":0,"text":" word","logprobs":null,"finish_reason":%s,"stop_reason":null,` +
		`"prompt_token_ids":null,"token_ids":null}],"usage":null}`
	usage = `"choices":[],"usage":{"prompt_tokens":%d,"total_tokens":%d,"completion_tokens":%d}}`
)

var (
	token     = []byte(chunk(eventHead + fmt.Sprintf(choice, "null")))
	lastToken = chunk(eventHead + fmt.Sprintf(choice, `"length"`))
)

// ending is the last token and all that follows it.
func ending(input, output int) []byte {
	return []byte(lastToken + chunk(eventHead+fmt.Sprintf(usage, input, input+output, output)) + chunk("[DONE]") + "0\r\n\r\n")
}

func chunk(data string) string {
	event := "data: " + data + "\n\n"
	return fmt.Sprintf("%x\r\n%s\r\n", len(event), event)
}
