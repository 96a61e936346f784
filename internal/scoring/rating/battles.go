// Package rating owns battles between models and the Bradley-Terry ratings that follow from them.
package rating

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	tie        = "tie"
	maxModels  = 100_000
	maxIDBytes = 256
)

// Battles is a file's tally. It does not depend on the order of the rows.
type Battles struct {
	// models are sorted by id, and pairs refer to them by place.
	models []model
	pairs  []pair
	// mirrors counts the rows of a model against itself.
	mirrors, firstMirrorLine int
}

type model struct {
	id      string
	battles int
	wins    float64
}

// pair sums the battles of two models. A tie is half a win for each.
type pair struct {
	a, b         int
	winsA, winsB float64
}

// tally folds rows as they are read, so that memory follows the pairs rather than the rows.
type tally struct {
	Battles
	modelAt map[string]int
	pairAt  map[[2]int32]int
}

func newTally() *tally { return &tally{modelAt: map[string]int{}, pairAt: map[[2]int32]int{}} }

func (t *tally) add(a, b, winner string, line int) error {
	a, b, winner = strings.TrimSpace(a), strings.TrimSpace(b), strings.TrimSpace(winner)
	if err := cmp.Or(checkID("a", a), checkID("b", b)); err != nil {
		return err
	}
	var share float64
	switch {
	case winner == a:
		share = 1
	case winner == b:
	case strings.EqualFold(winner, tie):
		share = 0.5
	case winner == "":
		return errors.New(`the row has no "winner"; write one of the two ids or "tie", or remove the row`)
	default:
		return fmt.Errorf(`the winner %.80q is neither %.80q, %.80q nor "tie"; correct or remove the row`, winner, a, b)
	}
	if a == b {
		t.mirrors, t.firstMirrorLine = t.mirrors+1, cmp.Or(t.firstMirrorLine, line)
		return nil
	}
	if a > b {
		a, b, share = b, a, 1-share
	}
	p := t.pair(t.place(a), t.place(b))
	p.winsA, p.winsB = p.winsA+share, p.winsB+1-share
	if len(t.models) > maxModels {
		return fmt.Errorf("the file names more than the limit of %d models; check that a and b hold the models' ids", maxModels)
	}
	return nil
}

func checkID(key, id string) error {
	switch {
	case id == "":
		return fmt.Errorf("the row has no %q; write a model's id, or remove the row", key)
	case len(id) > maxIDBytes:
		return fmt.Errorf("the id %.40q... is longer than the limit of %d bytes; check that %s holds a model's id", id, maxIDBytes, key)
	case strings.EqualFold(id, tie):
		return fmt.Errorf("a model named %q cannot be told from a tie; rename it", id)
	}
	return nil
}

func (t *tally) place(id string) int {
	at, known := t.modelAt[id]
	if !known {
		// The id is a part of its row, which may be long.
		id, at = strings.Clone(id), len(t.models)
		t.modelAt[id], t.models = at, append(t.models, model{id: id})
	}
	return at
}

func (t *tally) pair(a, b int) *pair {
	key := [2]int32{int32(a), int32(b)}
	at, known := t.pairAt[key]
	if !known {
		at = len(t.pairs)
		t.pairAt[key], t.pairs = at, append(t.pairs, pair{a: a, b: b})
	}
	return &t.pairs[at]
}

// finish sorts, so that sums round alike however the rows were ordered.
func (t *tally) finish() *Battles {
	slices.SortFunc(t.models, func(x, y model) int { return strings.Compare(x.id, y.id) })
	moved := make([]int, len(t.models))
	for i, m := range t.models {
		moved[t.modelAt[m.id]] = i
	}
	for i := range t.pairs {
		p := &t.pairs[i]
		p.a, p.b = moved[p.a], moved[p.b]
		a, b, battles := &t.models[p.a], &t.models[p.b], int(p.winsA+p.winsB)
		a.battles, a.wins = a.battles+battles, a.wins+p.winsA
		b.battles, b.wins = b.battles+battles, b.wins+p.winsB
	}
	slices.SortFunc(t.pairs, func(x, y pair) int { return cmp.Or(x.a-y.a, x.b-y.b) })
	battles := t.Battles
	return &battles
}
