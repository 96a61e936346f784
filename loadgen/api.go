package loadgen

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
)

// API names a protocol. The zero API is Completions.
type API string

// The protocols that a Client speaks.
const (
	Completions API = "completions"
	Chat        API = "chat"
	// Predict is KServe's V1 protocol, which carries a prompt and nothing else.
	Predict    API = "predict"
	Embeddings API = "embeddings"
	Rerank     API = "rerank"
	Responses  API = "responses"
	// Messages is Anthropic's protocol.
	Messages API = "messages"
)

// Traits are what follows from an API. Other packages ask for these, and compare no names.
type Traits struct {
	Streams bool
	// Chat says that requests are lists of messages, which may have tools and images.
	Chat bool
	// Pools says that nothing is generated: a request has Inputs, and its reply a result for each.
	Pools bool
	// Queries says that those inputs are scored against the request's Prompt.
	Queries bool
	// Limits says that requests carry a limit on the reply and sampling parameters, and so can ask for a forced length.
	Limits bool
	// Forces says that engines obey that request.
	Forces bool
	// Choices says that requests take n and stream_options.
	Choices bool
	// Owns lists this API's own fields for the input and the length, which extra fields must not replace.
	Owns []string
}

// protocol is all that a Client knows of one API.
type protocol struct {
	name API
	Traits
	// route follows /v1.
	route string
	// limit is the field for Request.MaxTokens.
	limit string
	// settings, if set, gives the fields that all requests share.
	settings func(Options) map[string]any
	// translate, if set, respells a request's own fields, which are written as for chat.
	translate func(map[string]json.RawMessage) (map[string]json.RawMessage, error)
	// input gives the object whose fields hold the request's text.
	input func(*Request) (any, error)
	// decode reads an event or a whole reply; nil reads a list of choices.
	decode func(*payload, []byte) error
	// sign, if set, adds the headers that are wanted beside the bearer token.
	sign func(header http.Header, key string)
}

var protocols = []*protocol{&completionsAPI, &chatAPI, &predictAPI, &embeddingsAPI, &rerankAPI, &responsesAPI, &messagesAPI}

var completionsAPI = protocol{
	name: Completions, route: "/completions", limit: "max_tokens", settings: openAIFields,
	Traits: Traits{Streams: true, Limits: true, Forces: true, Choices: true},
	input:  func(r *Request) (any, error) { return object{"prompt": r.Prompt}, nil },
}

var chatAPI = protocol{
	name: Chat, route: "/chat/completions", limit: "max_tokens", settings: openAIFields,
	Traits: Traits{Streams: true, Chat: true, Limits: true, Forces: true, Choices: true},
	input:  func(r *Request) (any, error) { return object{"messages": encodable(r.chat())}, nil },
}

var predictAPI = protocol{
	name: Predict, route: "/models/{model}:predict",
	input: func(r *Request) (any, error) { return object{"instances": []string{r.Prompt}}, nil },
}

type object = map[string]any

// protocol has no name if the API is unknown.
func (a API) protocol() *protocol {
	for _, p := range protocols {
		if p.name == cmp.Or(a, Completions) {
			return p
		}
	}
	return &protocol{Traits: chatAPI.Traits}
}

// Traits of an unknown API are chat's, so that only its name is refused.
func (a API) Traits() Traits { return a.protocol().Traits }

// Check says why the API cannot carry a request's messages or fields, if it cannot.
func (a API) Check(request Request) error {
	template, err := newBodyTemplate(Options{API: a})
	if err == nil {
		_, err = template.encode(&request)
	}
	return err
}

// APINames lists the APIs.
func APINames() (names []string) {
	for _, p := range protocols {
		names = append(names, string(p.name))
	}
	return names
}

// APIOfRoute is the API whose whole route ends the path, or else Completions.
func APIOfRoute(path string) API {
	found := Completions
	for _, p := range protocols {
		// Chat's route comes after the one that it ends with.
		if strings.HasSuffix(strings.TrimRight(path, "/"), p.route) {
			found = p.name
		}
	}
	return found
}
