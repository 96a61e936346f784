package fidelity

import (
	"context"
	"errors"
	"maps"
	"math"
	"strconv"
	"strings"
)

// listed is the number of likeliest tokens asked for; vLLM's default allows no more.
const listed = 20

var (
	errNoLogprobs = errors.New("the server gives no log-probabilities, so it cannot be compared")
	errNoIDs      = errors.New("the server lists log-probabilities without token ids, so they cannot be compared")
)

// question asks for greedy tokens after a prefix. The prefix is sent as ids, because as text
// it could be split differently at its end, or end inside a character.
type question struct {
	prefix []int
	tokens int
	// cached lets llama-server reuse the prefix, where this prompt's own requests computed it.
	cached bool
	// forced is a token that a bias makes the server choose.
	forced *int
}

// step is one position: the chosen token, and the log-probabilities of the likeliest by id.
type step struct {
	id      int
	logprob float64
	top     map[int]float64
}

type generation struct {
	steps []step
	text  string
	// ended is set when the model chose to stop.
	ended bool
	// pieces has the bytes of the listed tokens, where the server gives them.
	pieces map[int][]byte
}

// sampling switches off what a server's defaults may have switched on, in the words that all engines share.
func (q question) sampling() object {
	fields := object{"temperature": 0, "presence_penalty": 0, "frequency_penalty": 0, "repetition_penalty": 1}
	if q.forced != nil {
		fields["logit_bias"] = object{strconv.Itoa(*q.forced): 100}
	}
	return fields
}

// logprob reads null, which stands for NaN or infinity, as NaN rather than as certainty.
type logprob float64

func (l *logprob) UnmarshalJSON(data []byte) error {
	value, err := strconv.ParseFloat(string(data), 64)
	if string(data) == "null" {
		value, err = math.NaN(), nil
	}
	*l = logprob(value)
	return err
}

type llamaToken struct {
	ID      *int
	Bytes   []byte
	Logprob logprob
	Top     []llamaToken `json:"top_logprobs"`
}

// ask returns a step for every token that was generated, or an error.
func (m *model) ask(ctx context.Context, q question) (g generation, err error) {
	if m.onlyNative {
		return m.askSGLang(ctx, q)
	}
	body := q.sampling()
	maps.Copy(body, object{
		"model": m.Model, "prompt": q.prefix, "max_tokens": q.tokens, "logprobs": listed,
		"return_tokens_as_token_ids": true, // vLLM; the rest is llama-server's
		"repeat_penalty":             1, "dry_multiplier": 0, "xtc_probability": 0, "mirostat": 0, "cache_prompt": q.cached,
	})
	var reply struct {
		Choices []struct {
			Text     string
			Finish   string `json:"finish_reason"`
			Logprobs struct {
				Content []llamaToken
				Tokens  []string
				Chosen  []logprob            `json:"token_logprobs"`
				Top     []map[string]logprob `json:"top_logprobs"`
			}
		}
		Usage struct {
			Tokens int `json:"completion_tokens"`
		}
	}
	if err := m.post(ctx, "/v1/completions", body, &reply); brokenText(err) || err == nil && len(reply.Choices) == 0 {
		return g, errNoLogprobs
	} else if err != nil {
		return g, err
	}
	choice := reply.Choices[0]
	g = generation{text: choice.Text, ended: choice.Finish == "stop", pieces: map[int][]byte{}}
	for _, token := range choice.Logprobs.Content {
		if token.ID == nil {
			return g, errNoIDs
		}
		s := step{*token.ID, float64(token.Logprob), map[int]float64{}}
		for _, other := range token.Top {
			if other.ID == nil {
				return g, errNoIDs
			}
			s.top[*other.ID], g.pieces[*other.ID] = float64(other.Logprob), other.Bytes
		}
		g.steps = append(g.steps, s)
	}
	named := choice.Logprobs
	if len(named.Chosen) != len(named.Tokens) || len(named.Top) != len(named.Tokens) {
		return g, errNoLogprobs
	}
	idOf := func(name string) int {
		digits, found := strings.CutPrefix(name, "token_id:")
		id, bad := strconv.Atoi(digits)
		if !found || bad != nil {
			err = errNoIDs
		}
		return id
	}
	for i, name := range named.Tokens {
		s := step{idOf(name), float64(named.Chosen[i]), map[int]float64{}}
		for other, value := range named.Top[i] {
			s.top[idOf(other)] = float64(value)
		}
		g.steps = append(g.steps, s)
	}
	if err != nil {
		return g, err
	}
	// llama-server leaves out the tokens that end inside a character.
	if len(g.steps) < reply.Usage.Tokens {
		return g, errNoLogprobs
	}
	return g, g.check(q)
}

// askSGLang uses SGLang's own route. Its OpenAI route lists tokens by their text, which two tokens can share.
func (m *model) askSGLang(ctx context.Context, q question) (g generation, err error) {
	sampling := q.sampling()
	sampling["max_new_tokens"] = q.tokens
	// Each token is [log-probability, id, text], and the text is null unless asked for.
	var reply struct {
		Text string
		Meta struct {
			Finish struct{ Type string } `json:"finish_reason"`
			Chosen [][2]logprob          `json:"output_token_logprobs"`
			Top    [][][2]logprob        `json:"output_top_logprobs"`
		} `json:"meta_info"`
	}
	body := object{"input_ids": q.prefix, "sampling_params": sampling, "return_logprob": true, "top_logprobs_num": listed}
	if strings.Contains(m.Model, ":") {
		return g, errors.New("a LoRA adapter on SGLang cannot be compared; serve the merged model")
	}
	if err := m.post(ctx, "/generate", body, &reply); err != nil {
		return g, err
	}
	if len(reply.Meta.Top) != len(reply.Meta.Chosen) {
		return g, errNoLogprobs
	}
	g = generation{text: reply.Text, ended: reply.Meta.Finish.Type == "stop"}
	for i, chosen := range reply.Meta.Chosen {
		s := step{int(chosen[1]), float64(chosen[0]), map[int]float64{}}
		for _, other := range reply.Meta.Top[i] {
			s.top[int(other[1])] = float64(other[0])
		}
		g.steps = append(g.steps, s)
	}
	return g, g.check(q)
}
