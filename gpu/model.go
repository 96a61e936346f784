package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

const maxParameters = 1e14

// Model is what a config.json says about a model's memory.
type Model struct {
	// linear are the parameters that quantization shrinks, and experts those of them
	// in routed experts. kept are the rest: embeddings, routers, towers and linear attention.
	linear, experts, kept size
	caches                []layerCache
	parts                 []part
	context               size
	// unshrunk is the part of kept that every token passes through, besides the output layer, head.
	layers, hidden, head, unshrunk size
	// Each token takes active of the routed experts in a layer.
	routed, active, sharedLayers size
	attention                    []Attention
	// own is the checkpoint's format, if it is quantized.
	own *format
}

// layerCache is what one layer remembers of a sequence.
type layerCache struct {
	// Each head keeps width values for a token. Tensor parallelism shares out whole heads.
	heads, width size
	// window is the number of tokens kept, or zero for all.
	window size
	// stateBytes is the fixed state of linear attention.
	stateBytes size
}

// ParseModel reads a Hugging Face config.json. A layout that it does not know is an error.
func ParseModel(configJSON []byte) (Model, error) {
	model, err := parseModel(configJSON)
	if err != nil {
		return Model{}, fmt.Errorf("cannot estimate memory from config.json: %w", err)
	}
	return model, nil
}

func parseModel(configJSON []byte) (Model, error) {
	c, kind, err := readConfig(configJSON)
	if err != nil {
		return Model{}, err
	}
	m := Model{context: c.Context, own: c.Quantization.format(), layers: c.Layers, hidden: c.Hidden, head: c.Vocabulary * c.Hidden}
	m.routed, m.active = c.Experts, cmp.Or(c.ActiveExperts, c.TopExperts)
	m.addPart("the attention heads", c.Heads, queryHeads)
	m.kept = c.Vocabulary*c.Hidden + c.Vision.parameters() + c.Audio.parameters()
	if !*c.Tied {
		m.kept += c.Vocabulary * c.Hidden
	}
	m.kept += c.Layers * c.PerLayerInput * (c.PerLayerVocabulary + 3*c.Hidden)
	for layer := range int(c.Layers) {
		switch layerType := c.layerType(layer, kind); {
		case layerType == linearAttention:
			m.addLinearAttention(c)
		case layerType != fullAttention && layerType != slidingAttention:
			return m, fmt.Errorf("the layer type %.64q is not known", layerType)
		case c.KVRank > 0:
			m.addLatentAttention(c)
		default:
			m.addAttention(c, kind, layer, layerType == slidingAttention)
		}
		m.addFeedForward(c, layer)
	}
	if m.linear+m.kept > maxParameters {
		return m, errors.New("it describes over 100 trillion parameters")
	}
	return m, nil
}

// Parameters counts the model's matrices, leaving out norms and biases.
func (m Model) Parameters() int64 { return int64(m.linear + m.kept) }

// ContextTokens is the longest sequence that the config allows, or zero if it does not say.
func (m Model) ContextTokens() int { return int(m.context) }

// HasLinearAttention reports a model that mixes linear with full attention, and has no sliding window.
func (m Model) HasLinearAttention() bool {
	return slices.ContainsFunc(m.caches, func(cache layerCache) bool { return cache.stateBytes > 0 }) &&
		slices.ContainsFunc(m.caches, func(cache layerCache) bool { return cache.heads > 0 }) &&
		!slices.ContainsFunc(m.caches, func(cache layerCache) bool { return cache.window > 0 })
}

const (
	fullAttention    = "full_attention"
	slidingAttention = "sliding_attention"
	linearAttention  = "linear_attention"
)

func (c modelConfig) layerType(layer int, kind family) string {
	fullEvery := int(cmp.Or(c.FullInterval, c.WindowPattern, kind.fullEvery))
	switch {
	case len(c.LayerTypes) > 0:
		return c.LayerTypes[layer]
	case fullEvery > 0 && (layer+1)%fullEvery == 0:
		return fullAttention
	case c.LinearValueHeads > 0:
		return linearAttention
	case c.Window > 0 && (c.UseWindow == nil || *c.UseWindow):
		return slidingAttention
	}
	return fullAttention
}

// borrowsKV holds for the last layers of a small Gemma 4, which read an earlier layer's cache.
func (c modelConfig) borrowsKV(layer int) bool { return size(layer) >= c.Layers-c.SharedKVLayers }

func (m *Model) addAttention(c modelConfig, kind family, layer int, sliding bool) {
	headSize, kvHeads, kvMatrices, window := c.HeadSize, c.KVHeads, 2.0, c.Window
	if !sliding {
		headSize, window = c.GlobalHeadSize, 0
		if c.KeysAreValues {
			kvHeads, kvMatrices = cmp.Or(c.GlobalKVHeads, kvHeads), 1
		}
	}
	own := c.PerLayer[layer]
	headSize, kvHeads = cmp.Or(size(own.HeadSize), headSize), cmp.Or(size(own.KVHeads), kvHeads)
	m.addPart("the key-value heads", kvHeads, cacheHeads)
	m.addPart("the attention's width", c.Heads*headSize, matrixWidth)
	query := c.Hidden * c.Heads * headSize
	m.linear += 2 * query // with the output
	m.attention = append(m.attention, Attention{Heads: kvHeads, Width: 2 * headSize, Window: window, DecodeWidth: 2 * c.Heads * headSize, PrefillWidth: 2 * c.Heads * headSize})
	if kind.gatedQuery {
		m.linear += query
	}
	if !c.borrowsKV(layer) {
		m.linear += kvMatrices * c.Hidden * kvHeads * headSize
		m.caches = append(m.caches, layerCache{heads: kvHeads, width: 2 * headSize, window: window})
	}
}

// addLatentAttention caches one compressed vector a token, which every card holds whole.
func (m *Model) addLatentAttention(c modelConfig) {
	query, latent := c.Heads*(c.PlainSize+c.RopeSize), c.KVRank+c.RopeSize
	if c.QueryRank > 0 {
		m.linear += c.QueryRank * (c.Hidden + query)
	} else {
		m.linear += c.Hidden * query
	}
	m.linear += c.Hidden*latent + c.KVRank*c.Heads*(c.PlainSize+c.ValueSize) + c.Heads*c.ValueSize*c.Hidden
	// The index has keys of one byte, so they take half as many values.
	m.linear += c.IndexHeads*c.IndexSize*c.QueryRank + c.Hidden*(c.IndexSize+c.IndexHeads)
	m.caches = append(m.caches, layerCache{heads: 1, width: latent + c.IndexSize/2})
	m.attention = append(m.attention, Attention{
		Heads: 1, Width: latent, Window: c.IndexPicks, DecodeWidth: c.Heads * (latent + c.KVRank), PrefillWidth: query + c.Heads*c.ValueSize, Latent: true, Indexed: c.IndexPicks > 0,
	})
	if c.IndexPicks > 0 {
		m.attention = append(m.attention, Attention{Heads: 1, Width: c.IndexSize / 2, DecodeWidth: c.IndexHeads * c.IndexSize, PrefillWidth: c.IndexHeads * c.IndexSize})
	}
}

// addLinearAttention keeps a 32-bit matrix for each head, and the convolution's last 16-bit inputs.
func (m *Model) addLinearAttention(c modelConfig) {
	keys, values := c.LinearKeyHeads*c.LinearKeySize, c.LinearValueHeads*c.LinearValueSize
	convolved := 2*keys + values
	m.addPart("the linear attention's key heads", c.LinearKeyHeads, queryHeads)
	m.addPart("the linear attention's value heads", c.LinearValueHeads, queryHeads)
	matrices, state := c.Hidden*(convolved+2*values+2*c.LinearValueHeads)+convolved*c.LinearKernel, 4*values*c.LinearKeySize+2*convolved*max(c.LinearKernel-1, 0)
	m.kept, m.unshrunk = m.kept+matrices, m.unshrunk+matrices
	m.caches, m.attention = append(m.caches, layerCache{stateBytes: state}), append(m.attention, Attention{StateBytes: state})
}

func (m *Model) addFeedForward(c modelConfig, layer int) {
	gated := func(width size) size { return 3 * c.Hidden * width }
	sparse := c.Experts > 0 && size(layer) >= c.DenseFirst &&
		(layer+1)%max(int(c.SparseStep), 1) == 0 && !slices.Contains(c.DenseLayers, size(layer))
	if !sparse || c.ExpertsBesideMLP {
		m.addPart("the MLP's width", c.Intermediate, matrixWidth)
		m.linear += gated(c.Intermediate)
	}
	if c.DoubleWideMLP && c.borrowsKV(layer) {
		m.linear += gated(c.Intermediate)
	}
	if sparse {
		expert := gated(cmp.Or(c.ExpertIntermediate, c.Intermediate))
		m.addPart("an expert's width", cmp.Or(c.ExpertIntermediate, c.Intermediate), expertWidth)
		m.addPart("the shared expert's width", c.SharedIntermediate, matrixWidth)
		m.experts += c.Experts * expert
		m.linear += (c.Experts+c.SharedExperts)*expert + gated(c.SharedIntermediate)
		router := c.Experts * c.Hidden
		m.kept, m.unshrunk = m.kept+router, m.unshrunk+router
		if c.SharedExperts+c.SharedIntermediate > 0 || c.ExpertsBesideMLP {
			m.sharedLayers++
		}
	}
}

// parameters counts a tower's blocks. The rest of it is small beside the language model.
func (t towerConfig) parameters() size {
	matrices := 2.0
	if t.Type == "pixtral" || strings.HasPrefix(t.Type, "gemma4") {
		matrices = 3
	}
	total := cmp.Or(t.Layers, t.Depth) * t.Hidden * (4*t.Hidden + matrices*cmp.Or(t.Intermediate, 4*t.Hidden))
	if merged := 4 * t.Hidden; t.Output > 0 {
		total += size(1+len(t.Taps)) * merged * (merged + t.Output)
	}
	return total
}

// requestBytes is the cache of one request at its end, on one of the cards: that of its tokens, and linear attention's states.
func (m Model) requestBytes(d Demand) (tokens, states size) {
	replies, cards := size(d.BestOf), size(d.Cards)
	for _, cache := range m.caches {
		prompt, reply := size(d.InputTokens), size(d.OutputTokens)
		if cache.window > 0 {
			reply = min(reply, cache.window)
			prompt = min(prompt, cache.window-reply)
		}
		if d.SeparatePrompts {
			prompt *= replies
		}
		// With more cards than heads, each card keeps a copy of one.
		perToken := math.Ceil(cache.heads/cards) * cache.width * size(d.KVBytes)
		tokens += perToken * (prompt + replies*reply)
		states += replies * size(max(d.StateSlots, 1)) * cache.stateBytes / cards
	}
	return tokens, states
}
