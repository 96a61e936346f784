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
	// matrices are what quantization shrinks. kept are the other parameters: embeddings, routers and towers.
	matrices  []matrix
	kept      size
	attention []Attention
	parts     []part
	// routers and head, the output layer, are the parts of kept that every token passes through.
	layers, hidden, context, routers, head size
	// Each token takes active of the routed experts in a layer.
	routed, active, sharedLayers size
	// own is the checkpoint's format, if it is quantized.
	own         *format
	narrowCache bool
}

// matrix is the weights of one block of a layer.
type matrix struct {
	// module names the block's last matrix, which stands for it in a quantization_config.
	module     string
	role       role
	parameters size
	own        format
}

type role int

const (
	dense role = iota
	routedExperts
	// recurrent is linear attention, which bench quantize leaves alone.
	recurrent
)

func (m *Model) addMatrix(layer int, module string, r role, parameters size) {
	m.matrices = append(m.matrices, matrix{module: fmt.Sprintf("layers.%d.%s", layer, module), role: r, parameters: parameters})
}

// addLayer counts a layer with those that attend alike.
func (m *Model) addLayer(layer Attention) {
	for i, alike := range m.attention {
		if alike.Layers = 0; alike == layer {
			m.attention[i].Layers++
			return
		}
	}
	layer.Layers = 1
	m.attention = append(m.attention, layer)
}

// TypicalModel stands in for a dense model of which only the size is known. It has the proportions of
// Mistral Small, and its depth and width grow with the cube root of the size.
func TypicalModel(parameters int64) Model {
	const reference, embedding = 23.572e9, 131072 * 5120
	share := size(parameters) / reference
	scale := math.Cbrt(share)
	return Model{
		matrices: []matrix{{parameters: (reference - 2*embedding) * share}}, kept: 2 * embedding * share, head: embedding * share, layers: 40 * scale, hidden: 5120 * scale,
		attention: []Attention{{Layers: 40 * scale, Heads: 8, Width: 2 * 128, DecodeWidth: 2 * 4096 * scale, PrefillWidth: 2 * 4096 * scale}},
	}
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
	m := Model{context: c.Context, layers: c.Layers, hidden: c.Hidden, head: c.Vocabulary * c.Hidden}
	m.routed, m.active = c.Experts, c.ActiveExperts
	m.addPart("the attention heads", c.Heads, queryHeads)
	m.kept = c.Vocabulary*c.Hidden + c.Vision.parameters() + c.Audio.parameters()
	if !*c.Tied {
		m.kept += c.Vocabulary * c.Hidden
	}
	m.kept += c.Layers * c.PerLayerInput * (c.PerLayerVocabulary + 3*c.Hidden)
	for layer := range int(c.Layers) {
		switch layerType := c.layerType(layer, kind); {
		case layerType == linearAttention:
			m.addLinearAttention(c, layer)
		case layerType != fullAttention && layerType != slidingAttention && layerType != chunkedAttention && layerType != indexedAttention:
			return m, fmt.Errorf("the layer type %.64q is not known", layerType)
		case c.KVRank > 0:
			m.addLatentAttention(c, layer)
		default:
			m.addAttention(c, kind, layer, layerType != fullAttention)
		}
		m.addFeedForward(c, kind, layer)
	}
	if m.parameters() > maxParameters {
		return m, errors.New("it describes over 100 trillion parameters")
	}
	if c.Quantization != nil {
		err = m.adopt(c.Quantization)
	}
	return m, err
}

func (m Model) parameters() size {
	total := m.kept
	for _, x := range m.matrices {
		total += x.parameters
	}
	return total
}

// Parameters counts the model's matrices, leaving out norms and biases.
func (m Model) Parameters() int64 { return int64(math.Round(m.parameters())) }

// ContextTokens is the longest sequence that the config allows, or zero if it does not say.
func (m Model) ContextTokens() int { return int(m.context) }

// HasLinearAttention reports a model that mixes linear with full attention, and has no sliding window.
func (m Model) HasLinearAttention() bool {
	return slices.ContainsFunc(m.attention, func(a Attention) bool { return a.StateBytes > 0 }) &&
		slices.ContainsFunc(m.attention, func(a Attention) bool { return a.Heads > 0 }) &&
		!slices.ContainsFunc(m.attention, Attention.forgets)
}

const (
	fullAttention    = "full_attention"
	slidingAttention = "sliding_attention"
	linearAttention  = "linear_attention"
	chunkedAttention = "chunked_attention"
	indexedAttention = "indexed_attention"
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
	case c.Window > 0 && (c.UseWindow == nil || *c.UseWindow) && size(layer) >= c.FullFirst:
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
	parameters := 2 * query // with the output
	if kind.gatedQuery {
		parameters += query
	}
	if !c.borrowsKV(layer) {
		parameters += kvMatrices * c.Hidden * kvHeads * headSize
	}
	m.addMatrix(layer, "self_attn.o_proj", dense, parameters)
	products := 2 * c.Heads * headSize
	m.addLayer(Attention{Heads: kvHeads, Width: 2 * headSize, Window: window, DecodeWidth: products, PrefillWidth: products, Borrowed: c.borrowsKV(layer)})
}

// addLatentAttention caches one compressed vector a token, which every card holds whole.
func (m *Model) addLatentAttention(c modelConfig, layer int) {
	query, latent := c.Heads*(c.PlainSize+c.RopeSize), c.KVRank+c.RopeSize
	parameters := c.Hidden * query
	if c.QueryRank > 0 {
		parameters = c.QueryRank * (c.Hidden + query)
	}
	parameters += c.Hidden*latent + c.KVRank*c.Heads*(c.PlainSize+c.ValueSize) + c.Heads*c.ValueSize*c.Hidden
	m.addLayer(Attention{
		Heads: 1, Width: latent, Window: c.IndexPicks, DecodeWidth: c.Heads * (latent + c.KVRank), PrefillWidth: query + c.Heads*c.ValueSize, Latent: true, Indexed: c.IndexPicks > 0,
	})
	if c.IndexPicks > 0 && (len(c.IndexTypes) == 0 || c.IndexTypes[layer] != "shared") {
		parameters += c.IndexHeads*c.IndexSize*c.QueryRank + c.Hidden*(c.IndexSize+c.IndexHeads)
		// The index has keys of one byte, so they take half as many values.
		m.addLayer(Attention{Heads: 1, Width: c.IndexSize / 2, DecodeWidth: c.IndexHeads * c.IndexSize, PrefillWidth: c.IndexHeads * c.IndexSize})
	}
	m.addMatrix(layer, "self_attn.o_proj", dense, parameters)
}

// addLinearAttention keeps a 32-bit matrix for each head, and the convolution's last 16-bit inputs.
func (m *Model) addLinearAttention(c modelConfig, layer int) {
	keys, values := c.LinearKeyHeads*c.LinearKeySize, c.LinearValueHeads*c.LinearValueSize
	convolved := 2*keys + values
	m.addPart("the linear attention's key heads", c.LinearKeyHeads, queryHeads)
	m.addPart("the linear attention's value heads", c.LinearValueHeads, queryHeads)
	m.addMatrix(layer, "linear_attn.out_proj", recurrent, c.Hidden*(convolved+2*values+2*c.LinearValueHeads)+convolved*c.LinearKernel)
	m.addLayer(Attention{StateBytes: 4*values*c.LinearKeySize + 2*convolved*max(c.LinearKernel-1, 0)})
}

func (c modelConfig) isSparse(layer int) bool {
	switch {
	case c.Experts == 0:
		return false
	case len(c.MLPTypes) > 0:
		return c.MLPTypes[layer] != "dense"
	case c.SparseLayers != nil:
		return slices.Contains(c.SparseLayers, size(layer))
	}
	return size(layer) >= c.DenseFirst && (layer+1)%max(int(c.SparseStep), 1) == 0 && !slices.Contains(c.DenseLayers, size(layer))
}

func (m *Model) addFeedForward(c modelConfig, kind family, layer int) {
	mlp, perWidth := cmp.Or(kind.mlp, "mlp"), 3*c.Hidden
	if kind.plainMLP {
		perWidth = 2 * c.Hidden
	}
	sparse := c.isSparse(layer)
	if !sparse || c.ExpertsBesideMLP {
		width := cmp.Or(c.DenseIntermediate, c.Intermediate)
		m.addPart("the MLP's width", width, matrixWidth)
		if c.DoubleWideMLP && c.borrowsKV(layer) {
			width *= 2
		}
		m.addMatrix(layer, mlp+".down_proj", dense, perWidth*width)
	}
	if !sparse {
		return
	}
	width := cmp.Or(c.ExpertIntermediate, c.Intermediate)
	m.addPart("an expert's width", width, expertWidth)
	m.addPart("the shared expert's width", c.SharedIntermediate, matrixWidth)
	m.addMatrix(layer, cmp.Or(kind.experts, "mlp.experts")+".0.down_proj", routedExperts, c.Experts*perWidth*width)
	if c.SharedExperts > 0 {
		m.addMatrix(layer, mlp+".shared_experts.down_proj", dense, c.SharedExperts*perWidth*width)
	}
	if c.SharedIntermediate > 0 {
		m.addMatrix(layer, mlp+".shared_expert.down_proj", dense, perWidth*c.SharedIntermediate)
	}
	m.kept, m.routers = m.kept+c.Experts*c.Hidden, m.routers+c.Experts*c.Hidden
	if c.SharedExperts+c.SharedIntermediate > 0 || c.ExpertsBesideMLP {
		m.sharedLayers++
	}
}

// parameters counts a tower's blocks. The rest of it is small beside the language model.
func (t towerConfig) parameters() size {
	matrices := 2.0
	if t.Embedding > 0 {
		t.Hidden, t.Output = t.Embedding, t.Hidden
	}
	if t.Type == "pixtral" || strings.HasPrefix(t.Type, "qwen2_5_vl") || strings.HasPrefix(t.Type, "gemma4") {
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
	for _, a := range m.attention {
		if a.Borrowed {
			continue
		}
		prompt, reply := size(d.InputTokens), size(d.OutputTokens)
		if a.forgets() {
			reply = min(reply, a.Window)
			prompt = min(prompt, a.Window-reply)
		}
		if d.SeparatePrompts {
			prompt *= replies
		}
		// With more cards than heads, each card keeps a copy of one. A pipeline's stages share out the layers.
		sharing := size(d.sharing())
		perToken := a.Layers * sharing / cards * math.Ceil(a.Heads/sharing) * a.Width * size(d.KVBytes)
		tokens += perToken * (prompt + replies*reply)
		states += a.Layers * replies * size(max(d.StateSlots, 1)) * a.StateBytes / cards
	}
	return tokens, states
}
