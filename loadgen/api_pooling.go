package loadgen

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/buger/jsonparser"

	"github.com/servebench/servebench/results"
)

var embeddingsAPI = protocol{
	name: Embeddings, route: "/embeddings", settings: modelField, decode: decodePooled,
	Traits: Traits{Pools: true, Owns: []string{"input"}},
	input:  func(r *Request) (any, error) { return object{"input": r.texts()}, nil },
}

var rerankAPI = protocol{
	name: Rerank, route: "/rerank", settings: modelField, decode: decodePooled,
	Traits: Traits{Pools: true, Queries: true, Owns: []string{"query", "documents", "top_n"}},
	input:  func(r *Request) (any, error) { return object{"query": r.Prompt, "documents": r.texts()}, nil },
}

func modelField(options Options) map[string]any { return object{"model": options.Model} }

// texts are the inputs, or else the prompt alone.
func (r *Request) texts() []string {
	if len(r.Inputs) > 0 {
		return r.Inputs
	}
	return []string{r.Prompt}
}

var errBadResult = errors.New("a vector or a score is missing, repeated or not a number")

// decodePooled counts a reply's vectors or scores. A vectorSkipper has put each vector's size in its place.
func decodePooled(p *payload, data []byte) error {
	return jsonparser.ObjectEach(data, func(key, value []byte, kind jsonparser.ValueType, _ int) error {
		switch name := string(key); {
		case (name == "data" || name == "results") && kind == jsonparser.Array:
			return p.countResults(value)
		case name == "usage" && kind == jsonparser.Object:
			// Some rerankers give only the total.
			if p.usage.input = count(member(value, "prompt_tokens")); p.usage.input <= 0 {
				p.usage.input = count(member(value, "total_tokens"))
			}
		default:
			p.noteError(key, value, kind)
		}
		return nil
	})
}

func (p *payload) countResults(list []byte) error {
	seen, sound := map[int]bool{}, true
	_, err := jsonparser.ArrayEach(list, func(item []byte, _ jsonparser.ValueType, _ int, _ error) {
		index := count(member(item, "index"))
		size, _ := jsonparser.GetInt(item, "embedding", "[0]")
		scored := member(item, "relevance_score") != nil || member(item, "score") != nil
		sound = sound && (size > 0 || scored) && (index < 0 || !seen[index])
		seen[index] = true
		p.results++
	})
	if !sound {
		return errBadResult
	}
	return err
}

// judgePooled is for a reply that generates nothing.
func (x *exchange) judgePooled() *Failure {
	switch got := x.payload.results; {
	case got == 0 || !x.whole:
		return failf(results.ClassEmpty, "the reply has no vectors and no scores")
	case got != x.inputs:
		return failf(results.ClassWrongLength, "the reply has %d vectors or scores for %d inputs", got, x.inputs)
	}
	return nil
}

// vectorSkipper copies a reply as it arrives, with "embedding":[BYTES] in place of each vector. So a reply may be far
// larger than maxEventBytes, and its numbers are neither kept nor parsed.
type vectorSkipper struct {
	// closer ends the vector being skipped: a bracket, or the quote after base64. It is zero outside of one.
	closer byte
	// depth counts the open lists, since some models give a vector for each token.
	depth, size int
	// spoiled is set by the null or NaN that a model gives when it overflows.
	spoiled bool
}

func (s *vectorSkipper) append(kept, input []byte) []byte {
	for len(input) > 0 {
		if s.closer != 0 {
			kept, input = s.skip(kept, input)
			continue
		}
		switch c := input[0]; {
		case c == '[' && awaitsVector(kept):
			*s = vectorSkipper{closer: ']', depth: 1}
		case c == '"' && awaitsVector(kept):
			*s = vectorSkipper{closer: '"', depth: 1}
		default:
			kept = append(kept, c)
		}
		input = input[1:]
	}
	return kept
}

func (s *vectorSkipper) skip(kept, input []byte) (_, rest []byte) {
	part, rest, closed := bytes.Cut(input, []byte{s.closer})
	if s.closer == ']' {
		s.depth += bytes.Count(part, []byte("["))
		s.spoiled = s.spoiled || bytes.IndexByte(part, 'n') >= 0 || bytes.IndexByte(part, 'N') >= 0
	}
	s.size += len(bytes.TrimSpace(part))
	if s.depth -= oneIf(closed); s.depth > 0 {
		return kept, rest
	}
	if s.closer = 0; s.spoiled {
		return append(kept, "null"...), rest
	}
	return append(strconv.AppendInt(append(kept, '['), int64(s.size), 10), ']'), rest
}

// awaitsVector cannot be misled by text, in which quotes are escaped.
func awaitsVector(kept []byte) bool {
	key, found := bytes.CutSuffix(bytes.TrimSpace(kept), []byte(":"))
	return found && bytes.HasSuffix(bytes.TrimSpace(key), []byte(`"embedding"`))
}
