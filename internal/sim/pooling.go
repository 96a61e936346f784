package sim

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
)

const (
	defaultDimensions = 384
	maxVectorNumbers  = 1 << 23
)

// pooling is what a request for embeddings or ranks has beside the common fields.
type pooling struct {
	Input      texts
	Query      string
	Documents  texts
	Dimensions int
	Encoding   string `json:"encoding_format"`
}

// texts is a list of strings, or one alone.
type texts []string

func (t *texts) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]string)(t))
	}
	*t = texts{""}
	return json.Unmarshal(data, &(*t)[0])
}

// servePooled charges all the inputs as one prompt, which is done when its first token would come.
func (s *Server) servePooled(api api) handler {
	return func(w http.ResponseWriter, r *http.Request) *refusal {
		body := struct {
			Model string
			pooling
		}{pooling: pooling{Dimensions: defaultDimensions}}
		if refused := readJSON(w, r, &body); refused != nil {
			return refused
		}
		req := request{api: api, pooling: &body.pooling, requestBody: requestBody{Model: body.Model}, choices: 1, limit: 1}
		if api == rerankAPI {
			body.Input = body.Documents
		}
		return s.generate(w, r, req)
	}
}

func (s *Server) settlePooled(req *request) *refusal {
	p := req.pooling
	for _, text := range p.Input {
		tokens := countText(p.Query + " " + text)
		if req.promptTokens += tokens; tokens > s.config.MaxModelLen {
			return refuse(http.StatusBadRequest, "This model's maximum context length is %d tokens, but an input has %d. Shorten it.", s.config.MaxModelLen, tokens)
		}
	}
	switch {
	case len(p.Input) == 0:
		return refuse(http.StatusBadRequest, "Give at least one input, or a query and documents.")
	case p.Dimensions < 1 || p.Dimensions > maxVectorNumbers/len(p.Input):
		return refuse(http.StatusBadRequest, "dimensions must be from 1 to %d for that many inputs, not %d.", maxVectorNumbers/len(p.Input), p.Dimensions)
	case req.promptTokens >= s.kvCapacity:
		return refuse(http.StatusBadRequest, "The KV cache holds %d tokens, and the inputs have %d. Send fewer.", s.kvCapacity, req.promptTokens)
	}
	return nil
}

// pooled has a result for each input, which depends only on its text.
func (r *reply) pooled() object {
	p, list := r.request.pooling, []object{}
	inputs := p.Input
	if r.short {
		inputs = inputs[:len(inputs)/2]
	}
	for index, text := range inputs {
		random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(p.Query+text))), 0))
		if r.request.api == rerankAPI {
			list = append(list, object{"index": index, "relevance_score": random.Float64()})
		} else {
			list = append(list, object{"index": index, "object": "embedding", "embedding": p.vector(random)})
		}
	}
	body := object{"model": r.model, "usage": object{"prompt_tokens": r.job.promptTokens, "total_tokens": r.job.promptTokens}}
	if r.request.api == rerankAPI {
		body["results"] = list
	} else {
		body["object"], body["data"] = "list", list
	}
	return body
}

func (p *pooling) vector(random *rand.Rand) any {
	vector := make([]float32, p.Dimensions)
	for i := range vector {
		vector[i] = random.Float32() - 0.5
	}
	if p.Encoding != "base64" {
		return vector
	}
	packed, _ := binary.Append(nil, binary.LittleEndian, vector) // floats have a fixed size
	return base64.StdEncoding.EncodeToString(packed)
}
