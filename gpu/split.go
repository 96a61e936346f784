package gpu

import (
	"fmt"
	"slices"
	"strings"
)

// part is something of which tensor parallelism gives each card an equal share.
type part struct {
	name string
	size size
	kind partKind
}

type partKind int

const (
	queryHeads partKind = iota
	// With more cards than cacheHeads, each card keeps a copy of one.
	cacheHeads
	// The rest are widths of matrices, whose scales no card can share with another.
	matrixWidth
	expertWidth
)

func (m *Model) addPart(name string, count size, kind partKind) {
	if p := (part{name, count, kind}); count > 0 && !slices.Contains(m.parts, p) {
		m.parts = append(m.parts, p)
	}
}

// unsplit says why the engine would refuse to share the model among the cards, or is empty.
func (m Model) unsplit(d Demand) string {
	cards, stored := d.sharing(), m.formatOf(d.Quantization)
	for _, p := range m.parts {
		whole, block := int(p.size), stored.block
		if p.kind == expertWidth && stored.expertsAdapt {
			block = 0
		}
		switch {
		case p.kind == cacheHeads && cards%whole == 0, p.kind == expertWidth && (d.ExpertParallel || stored.expertsOnly):
		case whole%cards != 0:
			return fmt.Sprintf("tensor parallelism cannot share %s (%d) among %d GPUs", p.name, whole, cards)
		case p.kind >= matrixWidth && block > 0 && whole%block == 0 && whole/cards%block != 0:
			return fmt.Sprintf("on %d GPUs each gets %d of %s (%d), which breaks the quantized weights' blocks of %d", cards, whole/cards, p.name, whole, block)
		}
	}
	return ""
}

// otherSplits names the changes with which the model both splits and fits.
func (m Model) otherSplits(card Card, d Demand) string {
	var found []string
	for _, count := range []int{1, 2, 4, 8, 16} {
		other := d
		if other.Cards = count * max(d.Stages, 1); m.estimate(card, other).Fits && (count <= 8 || found == nil) {
			found = append(found, fmt.Sprintf("on %d x %s", other.Cards, card.Name))
		}
	}
	perChannel, wholeExperts := d, d
	if perChannel.Quantization = "fp8"; m.own == nil && m.formatOf(d.Quantization).block > 0 && m.estimate(card, perChannel).Fits {
		found = append(found, "with quantize mode fp8")
	}
	if wholeExperts.ExpertParallel = true; m.estimate(card, wholeExperts).Fits {
		found = append(found, "with expert parallelism (vLLM's --enable-expert-parallel, SGLang's --ep-size)")
	}
	if found == nil {
		return "no other count of this GPU up to 16 would work"
	}
	return "it would work " + strings.Join(found, ", or ")
}
