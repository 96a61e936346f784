package rating

import "slices"

// graph lists, for each model, those that it has beaten or tied, and those that have done so to it.
type graph struct{ beat, lostTo [][]int }

func newGraph(b *Battles) graph {
	g := graph{make([][]int, len(b.models)), make([][]int, len(b.models))}
	link := func(winner, loser int, wins float64) {
		if wins > 0 {
			g.beat[winner], g.lostTo[loser] = append(g.beat[winner], loser), append(g.lostTo[loser], winner)
		}
	}
	for _, p := range b.pairs {
		link(p.a, p.b, p.winsA)
		link(p.b, p.a, p.winsB)
	}
	return g
}

// walk marks the unseen models that the links lead to, and appends each to order after those that it leads to.
func walk(from int, seen []bool, order []int, links ...[][]int) []int {
	if seen[from] {
		return order
	}
	seen[from] = true
	for _, link := range links {
		for _, next := range link[from] {
			order = walk(next, seen, order, links...)
		}
	}
	return append(order, from)
}

func reachable(from int, links ...[][]int) []bool {
	seen := make([]bool, len(links[0]))
	walk(from, seen, nil, links...)
	return seen
}

// groupSizes gives the size of each model's strongly connected component, by Kosaraju's two walks.
func (g graph) groupSizes() []int {
	var order []int
	seen := make([]bool, len(g.beat))
	for m := range g.beat {
		order = walk(m, seen, order, g.beat)
	}
	clear(seen)
	sizes := make([]int, len(g.beat))
	for _, m := range slices.Backward(order) {
		group := walk(m, seen, nil, g.lostTo)
		for _, member := range group {
			sizes[member] = len(group)
		}
	}
	return sizes
}

// defaultAnchor is the model with the most battles in the largest group, and among equals the first by id.
func (g graph) defaultAnchor(models []model) (best int) {
	sizes := g.groupSizes()
	for i, m := range models {
		if sizes[i] > sizes[best] || sizes[i] == sizes[best] && m.battles > models[best].battles {
			best = i
		}
	}
	return best
}

// obstacles says for each model why it has no finite strength against the anchor, or nothing. The
// likelihood has a maximum only where chains of wins lead both to the anchor and from it (Ford, 1957).
func (g graph) obstacles(anchor int) []string {
	below, above, joined := reachable(anchor, g.beat), reachable(anchor, g.lostTo), reachable(anchor, g.beat, g.lostTo)
	alone := !slices.ContainsFunc(g.beat[anchor], func(m int) bool { return above[m] })
	reasons := make([]string, len(joined))
	for m := range reasons {
		switch {
		case !joined[m]:
			reasons[m] = "no path of battles to the anchor"
		case len(g.lostTo[m]) == 0:
			reasons[m] = "unbeaten, so its strength has no upper bound"
		case len(g.beat[m]) == 0:
			reasons[m] = "winless, so its strength has no lower bound"
		case m == anchor && alone:
			reasons[m] = "the anchor, but no model can be rated against it"
		case above[m] && below[m]:
		case above[m]:
			reasons[m] = "no chain of wins leads from the anchor to it, so its strength has no upper bound"
		case below[m]:
			reasons[m] = "no chain of wins leads from it to the anchor, so its strength has no lower bound"
		default:
			reasons[m] = "no chain of wins leads to or from the anchor"
		}
	}
	return reasons
}
