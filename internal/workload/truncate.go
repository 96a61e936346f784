package workload

import (
	"context"
	"errors"
	"unicode/utf8"

	"github.com/servebench/servebench/internal/workload/rows"
	"github.com/servebench/servebench/loadgen"
)

const (
	// messageTokens is more than common chat templates add for one message.
	messageTokens = 16
	// mostBytesPerToken spares the tokenizer texts that are plainly too long.
	mostBytesPerToken = 32
)

var errNoRoom = errors.New("no room for the newest message")

// fitter finds what must be left out of conversations to fit InputTokens.
type fitter struct {
	writer
	count func(context.Context, loadgen.Request) (int, error)
	// lead takes at least as many tokens as any request's.
	lead string
}

// fit follows the formatter's rules: the memory takes at most half, then the prompt
// gives way, then the oldest history, and last the beginning of the newest message.
// It also returns the length that is left, if the server's tokenizer was asked for it.
func (f fitter) fit(ctx context.Context, c rows.Conversation) (cut, int, error) {
	lengths, counted := map[cut]int{}, map[cut]int{}
	length := func(without cut) (tokens int, err error) {
		tokens, known := lengths[without]
		if !known {
			var exact bool
			if tokens, exact, err = f.length(ctx, f.render(c, without, f.lead), f.InputTokens); exact {
				counted[without] = tokens
			}
			lengths[without] = tokens
		}
		return tokens, err
	}
	if tokens, err := length(cut{}); err != nil || tokens <= f.InputTokens {
		return cut{}, counted[cut{}], err
	}
	memory, err := f.fitMemory(ctx, c)
	if err != nil {
		return cut{}, 0, err
	}
	most := len(c.Prompt) + 1
	for _, turn := range c.Turns {
		most += len(turn.Text)
	}
	bytes, err := leastCut(most, f.InputTokens, func(bytes int) (int, error) { return length(f.cutOf(c, memory, bytes)) })
	without := f.cutOf(c, memory, bytes)
	return without, counted[without], err
}

// fitMemory returns how many bytes the memory loses to take at most half of the limit.
func (f fitter) fitMemory(ctx context.Context, c rows.Conversation) (int, error) {
	whole := func(bytes int) int {
		return len(c.Memory) - runeStart(c.Memory, len(c.Memory)-bytes)
	}
	// A count includes the special tokens and chat template, which are not the memory's.
	limit := f.InputTokens/2 + f.vocabulary.overhead - 1
	bytes, err := leastCut(len(c.Memory), limit, func(bytes int) (int, error) {
		text := f.memory(c, whole(bytes))
		if text == "" || c.Memory == "" {
			return 0, nil
		}
		tokens, _, err := f.length(ctx, f.request(text, 0), limit)
		return tokens, err
	})
	return whole(bytes), err
}

// cutOf spends that many bytes on the prompt and then on the turns.
func (f fitter) cutOf(c rows.Conversation, memory, bytes int) cut {
	if bytes <= len(c.Prompt) {
		return cut{memory: memory, prompt: runeStart(c.Prompt, bytes)}
	}
	without := cut{memory: memory, prompt: len(c.Prompt) + 1}
	bytes -= without.prompt
	for i, turn := range c.Turns {
		switch {
		case bytes <= 0:
			return without
		case i == len(c.Turns)-1:
			without.bytes = runeStart(turn.Text, max(0, min(bytes, len(turn.Text)-1)))
			return without
		case bytes < len(turn.Text) && !f.Formatter.TruncateByMessage:
			without.bytes = runeStart(turn.Text, bytes)
			return without
		}
		without.turns++
		bytes -= len(turn.Text)
	}
	return without
}

// runeStart moves a place in the text back to the start of its character.
func runeStart(text string, at int) int {
	at = min(at, len(text))
	for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}

// leastCut finds a cut of up to most bytes that just brings the length within the limit.
// Tokens are nearly linear in bytes, so interpolation mostly needs a few counts.
func leastCut(most, limit int, length func(bytes int) (int, error)) (int, error) {
	const interpolations = 6
	low, high := 0, most
	over, err := length(low)
	if err != nil || over <= limit {
		return low, err
	}
	under, err := length(high)
	if err != nil {
		return 0, err
	}
	if under > limit {
		return 0, errNoRoom
	}
	for step := 0; under < limit && high-low > 1; step++ {
		middle := (low + high) / 2
		if step < interpolations {
			middle = min(high-1, max(low+1, low+(high-low)*(over-limit)/(over-under)))
		}
		tokens, err := length(middle)
		if err != nil {
			return 0, err
		}
		if tokens > limit {
			low, over = middle, tokens
		} else {
			high, under = middle, tokens
		}
	}
	return high, nil
}

// length asks the server only where a request's size leaves open whether it is within the limit.
func (f fitter) length(ctx context.Context, request loadgen.Request, limit int) (tokens int, exact bool, err error) {
	bytes, quarters := 0, 0
	add := func(text string) {
		bytes += len(text)
		for _, r := range text {
			if quarters++; r >= utf8.RuneSelf {
				quarters += 3
			}
		}
	}
	add(request.Prompt)
	for _, message := range request.Messages {
		add(message.Content)
	}
	later := max(0, len(request.Messages)-1)
	estimate := f.vocabulary.overhead - 1 + (quarters+3)/4 + later*messageTokens/3
	surelyFits := f.vocabulary.overhead+bytes+later*messageTokens <= limit
	if f.count == nil || surelyFits || bytes > mostBytesPerToken*limit {
		return estimate, false, ctx.Err()
	}
	tokens, err = f.count(ctx, request)
	return tokens, true, err
}
