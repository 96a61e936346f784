package rows

import (
	"fmt"
	"slices"
)

// Link places a call in its session.
type Link struct {
	// Conversation numbers the file's chains of calls from 1. Each call of one waits for the reply to the one before.
	Conversation int
	// Extends says that the prompt begins with the one before.
	Extends bool
	// Delayed says that the time since the call before counts from its reply, and not from its start.
	Delayed bool

	// id names the call and parent the one before it. Under a session_id both are the session's.
	id, parent string
	// follows is set unless the call is known to be a session's first.
	follows bool
	// addsInput says that the row's length is only what its turn adds.
	addsInput bool
}

// linkSessions chains the calls, which are in order of time, and makes each length that of the whole prompt.
func linkSessions(calls []Call) error {
	// latest holds each call that no other has followed yet. A second reply to one starts a chain of its own.
	latest, chains := map[string]*Call{}, 0
	for i := range calls {
		call := &calls[i]
		link := call.Link
		if link == nil {
			continue
		}
		before := latest[link.parent]
		delete(latest, link.parent)
		if latest[link.id] = call; before == nil {
			chains++
			link.Conversation = chains
			continue
		}
		link.Conversation = before.Link.Conversation
		// The last block may be a part of one, whose hash changes as it fills.
		whole := before.Blocks[:max(len(before.Blocks)-1, 0)]
		repeats := len(call.Blocks) >= len(whole) && slices.Equal(call.Blocks[:len(whole)], whole)
		if hashesHistory := repeats && len(whole) > 0; link.addsInput && !hashesHistory {
			call.Input, call.Blocks, link.Extends = before.Input+before.Output+call.Input, nil, true
		} else {
			link.Extends = call.Input > before.Input && (repeats || len(call.Blocks) == 0)
		}
		if call.Input > maxTokens {
			return fmt.Errorf("the session %.40q grows past the limit of %d tokens; each input_length must be only what its turn adds", link.id, maxTokens)
		}
	}
	return nil
}
