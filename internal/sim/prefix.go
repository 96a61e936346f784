package sim

import "container/list"

// blockTokens is the unit in which prompts are cached, as in vLLM.
const blockTokens = 16

// prefix is a prompt as the cache sees it.
type prefix struct {
	// blocks holds a hash for each whole block, of that block and all before it.
	blocks []uint64
	// cached is the tokens that the cache held. It is set before the first token.
	cached int
}

// newPrefix leaves out the last token, which must be computed to give the next.
func newPrefix(tokens []int) *prefix {
	// FNV-1a, a token at a time.
	const offsetBasis, prime = 14695981039346656037, 1099511628211
	p, hash := &prefix{}, uint64(offsetBasis)
	for i, token := range tokens[:len(tokens)-1] {
		if hash = (hash ^ uint64(token)) * prime; (i+1)%blockTokens == 0 {
			p.blocks = append(p.blocks, hash)
		}
	}
	return p
}

// prefixCache remembers the most recently used blocks. Its zero value holds none.
type prefixCache struct {
	byAge  list.List
	byHash map[uint64]*list.Element
	// hits and queries count tokens.
	hits, queries int64
}

// held counts the leading tokens that need no prefill.
func (c *prefixCache) held(p *prefix) int {
	for i, hash := range p.blocks {
		if c.byHash[hash] == nil {
			return i * blockTokens
		}
	}
	return len(p.blocks) * blockTokens
}

// keep stores a prompt from its end, so that its beginning is the last to go.
func (c *prefixCache) keep(p *prefix, capacityTokens int) {
	if c.byHash == nil {
		c.byHash = map[uint64]*list.Element{}
	}
	for i := len(p.blocks) - 1; i >= 0; i-- {
		if known := c.byHash[p.blocks[i]]; known != nil {
			c.byAge.MoveToFront(known)
		} else {
			c.byHash[p.blocks[i]] = c.byAge.PushFront(p.blocks[i])
		}
	}
	for c.byAge.Len()*blockTokens > capacityTokens {
		delete(c.byHash, c.byAge.Remove(c.byAge.Back()).(uint64))
	}
}
