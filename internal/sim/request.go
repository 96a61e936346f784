package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
)

const (
	maxBodyBytes     = 16 << 20
	maxChoices       = 128
	defaultMaxTokens = 16
)

type api int

const (
	completionsAPI api = iota
	chatAPI
	predictAPI
	embeddingsAPI
	rerankAPI
	responsesAPI
	messagesAPI
)

func (a api) typed() bool { return a == responsesAPI || a == messagesAPI }

func (a api) chats() bool { return a == chatAPI || a.typed() }

// requestBody has the fields that change a reply. Others are ignored, as vLLM ignores unknown ones.
type requestBody struct {
	formFields
	Model               string          `json:"model"`
	Prompt              json.RawMessage `json:"prompt"`
	Messages            []message       `json:"messages"`
	N                   *int            `json:"n"`
	MaxTokens           *int            `json:"max_tokens"`
	MaxCompletionTokens *int            `json:"max_completion_tokens"`
	MinTokens           int             `json:"min_tokens"`
	IgnoreEOS           bool            `json:"ignore_eos"`
	TruncatePrompt      int             `json:"truncate_prompt_tokens"`
	TokenIDs            bool            `json:"return_tokens_as_token_ids"`
	Stream              bool            `json:"stream"`
	StreamOptions       struct {
		IncludeUsage    bool `json:"include_usage"`
		ContinuousUsage bool `json:"continuous_usage_stats"`
	} `json:"stream_options"`
}

// request is a generation request that has passed its checks.
type request struct {
	requestBody
	api                          api
	promptTokens, choices, limit int
	// script is nil unless the reply is a tool call or JSON.
	script *script
	// pooling is nil for a request that generates.
	pooling *pooling
}

func (s *Server) serveCompletion(w http.ResponseWriter, r *http.Request) *refusal {
	req := request{api: completionsAPI}
	if refused := readJSON(w, r, &req.requestBody); refused != nil {
		return refused
	}
	req.promptTokens = countPrompt(req.Prompt)
	return s.generate(w, r, req)
}

func (s *Server) serveChat(w http.ResponseWriter, r *http.Request) *refusal {
	req := request{api: chatAPI}
	if refused := readJSON(w, r, &req.requestBody); refused != nil {
		return refused
	}
	if len(req.Messages) == 0 {
		return refuse(http.StatusBadRequest, "Give at least one message.")
	}
	req.promptTokens = len(tokenizeMessages(req.Messages))
	return s.generate(w, r, req)
}

// servePredict speaks KServe's V1 protocol, which leaves an instance's form to the
// model. Here it is a prompt, or an object with the fields of a completion request.
func (s *Server) servePredict(w http.ResponseWriter, r *http.Request) *refusal {
	name, ok := strings.CutSuffix(r.PathValue("name"), ":predict")
	if !ok {
		return refuse(http.StatusNotFound, "Post to /v1/models/NAME:predict.")
	}
	req := request{api: predictAPI}
	body := struct {
		Instances  []json.RawMessage `json:"instances"`
		Parameters *requestBody      `json:"parameters"`
	}{Parameters: &req.requestBody}
	if refused := readJSON(w, r, &body); refused != nil {
		return refused
	}
	if len(body.Instances) != 1 {
		return refuse(http.StatusBadRequest, "The simulator takes exactly one instance in a request.")
	}
	if instance := body.Instances[0]; instance[0] != '{' {
		req.Prompt = instance
	} else if err := json.Unmarshal(instance, &req.requestBody); err != nil {
		return refuse(http.StatusBadRequest, "The instance is not valid: %v.", err)
	}
	req.Model, req.Stream, req.promptTokens = name, false, countPrompt(req.Prompt)
	return s.generate(w, r, req)
}

// readJSON reads to the body's end, after which net/http notices a client that leaves.
func readJSON(w http.ResponseWriter, r *http.Request, into any) *refusal {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(http.StatusRequestEntityTooLarge, "The request is over %d MiB. Send a shorter one.", maxBodyBytes>>20)
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "The request is not valid: %v.", err)
	}
	return nil
}

// readPrompt takes a string or a list of token ids, bare or alone in a list.
// It returns neither for anything else.
func readPrompt(prompt json.RawMessage) (text *string, ids []int) {
	var value any
	if json.Unmarshal(prompt, &value) != nil {
		return nil, nil
	}
	if list, ok := value.([]any); ok && len(list) == 1 {
		if _, isID := list[0].(float64); !isID {
			value = list[0]
		}
	}
	if text, ok := value.(string); ok {
		return &text, nil
	}
	list, _ := value.([]any)
	for _, item := range list {
		id, ok := item.(float64)
		if !ok {
			return nil, nil
		}
		ids = append(ids, int(id))
	}
	return nil, ids
}

func countPrompt(prompt json.RawMessage) int {
	text, ids := readPrompt(prompt)
	if text != nil {
		return countText(*text)
	}
	return len(ids)
}

// tokens returns a settled request's prompt. Truncation keeps the end.
func (r request) tokens() []int {
	text, ids := readPrompt(r.Prompt)
	if r.api.chats() {
		ids = tokenizeMessages(r.Messages)
	} else if text != nil {
		ids = tokenizeText(*text)
	}
	return ids[len(ids)-r.promptTokens:]
}

// settle fills in the request's defaults and checks it against the server's limits.
func (s *Server) settle(req *request) *refusal {
	if refused := s.checkModel(req.Model); refused != nil {
		return refused
	}
	if req.pooling != nil {
		return s.settlePooled(req)
	}
	if req.TruncatePrompt > 0 {
		req.promptTokens = min(req.promptTokens, req.TruncatePrompt)
	}
	room := s.config.MaxModelLen - req.promptTokens
	req.choices = *cmp.Or(req.N, new(1))
	defaultLimit := defaultMaxTokens
	if req.api.chats() {
		defaultLimit = max(1, min(room, (s.kvCapacity-req.promptTokens)/max(1, req.choices)))
	}
	req.limit = *cmp.Or(req.MaxCompletionTokens, req.MaxTokens, &defaultLimit)

	switch {
	case req.promptTokens == 0:
		return refuse(http.StatusBadRequest, "Give one prompt, as a string or a list of token ids.")
	case req.choices < 1 || req.choices > maxChoices:
		return refuse(http.StatusBadRequest, "n must be from 1 to %d, not %d.", maxChoices, req.choices)
	case req.limit < max(1, req.MinTokens):
		return refuse(http.StatusBadRequest, "max_tokens must be at least 1 and at least min_tokens, not %d.", req.limit)
	case req.limit > room:
		return refuse(http.StatusBadRequest, "This model's maximum context length is %d tokens, but the prompt has %d and the reply may have %d. Shorten either.",
			s.config.MaxModelLen, req.promptTokens, req.limit)
	case req.promptTokens+req.choices*req.limit > s.kvCapacity:
		return refuse(http.StatusBadRequest, "The KV cache holds %d tokens, too few for the prompt and %d choices of %d. Lower n or max_tokens.",
			s.kvCapacity, req.choices, req.limit)
	}
	return nil
}
