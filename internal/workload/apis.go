package workload

import (
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/workload/rows"
	"github.com/servebench/servebench/loadgen"
)

// Suit refuses the rows that an API cannot carry, and notes the settings that it cannot follow.
func (w *Workload) Suit(name loadgen.API) error {
	s, api := w.spec, name.Traits()
	if turns, _ := w.Conversations(); api.Pools && (turns > 1 || len(w.laterTurns) > 0 || len(w.agents) > 0) {
		return failure.Input("%s has conversations, and the %s API gives no reply to continue from; use a file of single requests", w.Name(), name)
	}
	switch {
	case api.Queries && len(w.conversations) > 0:
		w.note("%s: each of a row's documents, or else its prompt, is sent as one document, and the query is %d random words. "+
			"If the prompts are queries, name the documents' column with --dataset-column (workload.dataset_column).", w.Name(), s.queryWords())
	case api.Limits && !api.Forces && !s.Forced && len(w.conversations) == 0 && s.Content.Tools+s.Content.ResponseFormat == "":
		w.note("Engines cannot be made to write a fixed length on the %s API, so replies may end before their limit. "+
			"If this server obeys ignore_eos there, use --output forced (workload.output).", name)
	}
	if !api.Chat || name == loadgen.Chat { // rows are written as for chat
		return nil
	}
	for _, first := range w.conversations {
		for _, c := range slices.Concat([]rows.Conversation{first}, first.Later) {
			request := loadgen.Request{Fields: c.Fields}
			for _, message := range c.Written {
				request.Messages = append(request.Messages, loadgen.Message{JSON: message.JSON("")})
			}
			if err := name.Check(request); err != nil {
				return failure.Input("%s:%d: %v; use --api chat (workload.api)", s.Dataset, c.Line, err)
			}
		}
	}
	return nil
}

// queryWords is the length of a reranker's query. It is read again with each document, and so counts towards each one's length.
func (s *Spec) queryWords() int {
	const usual = 16
	if !s.Queries {
		return 0
	}
	return max(min(usual, s.InputTokens/4), fewestSaltWords)
}

func (w *Workload) uncalibrated() Vocabulary {
	vocabulary := Uncalibrated()
	if w.spec.Queries {
		vocabulary.overhead += w.spec.queryWords() + 3 // with a cross-encoder's separators
	}
	return vocabulary
}

// Alone is the cheapest request whose usage gives a prompt's length.
func (w *Workload) Alone(prompt string) loadgen.Request {
	if w.spec.Queries {
		return loadgen.Request{Prompt: opening + strings.Repeat(" "+opening, w.spec.queryWords()-1), Inputs: []string{prompt}}
	}
	return loadgen.Request{Prompt: prompt, MaxTokens: 1}
}

// pooled gives each request the next Inputs prompts, so that each input has a salt, a length and a row of its own.
func (w writer) pooled(prompts loadgen.Source) loadgen.Source {
	return func(series string, index int) loadgen.Request {
		request := loadgen.Request{Inputs: make([]string, w.Inputs)}
		for i := range request.Inputs {
			one := prompts(series, index*w.Inputs+i)
			request.Inputs[i] = one.Prompt
			request.InputTokens += one.InputTokens
		}
		if w.Queries {
			request.Prompt = opening + w.words(w.salted("query", series, index), w.queryWords()-1)
		}
		return request
	}
}
