package scenarios

import "slices"

const (
	maxCells = 256
	// maxMatrixKeys bounds the work, since each cell is a whole copy that is checked by itself.
	maxMatrixKeys = 100_000
)

// Expand returns one valid scenario for each variant and GPU, variant by variant.
// Each has every change made (the variant's, then the card's) and every default
// filled in, and keeps only its own card and its variant's name.
// All mistakes are returned together as Problems.
func (s *Scenario) Expand() ([]*Scenario, error) {
	var problems Problems
	cells := s.expand(&problems)
	if err := problems.err(); err != nil {
		return nil, err
	}
	return cells, nil
}

func (s *Scenario) expand(problems *Problems) []*Scenario {
	base := s.clone()
	base.normalize()
	matrix := checker{base, problems}
	count := max(1, len(s.Variants)) * max(1, len(s.Deploy.GPUs))
	if count > maxCells {
		matrix.fail(variantsKey, "and deploy.gpus make %d runs, more than the limit of %d; split the scenario", count, maxCells)
		return nil
	}
	matrix.matrix()
	variants, cards := base.Variants, base.Deploy.GPUs
	base.Variants, base.Deploy.GPUs = nil, nil
	for owner := range s.sets() {
		base.origins.forget(owner)
	}

	var cells []*Scenario
	for v := range max(1, len(variants)) {
		row := base.clone()
		if len(variants) > 0 {
			row.Variants = []Variant{{Name: variants[v].Name}}
			row.apply(s.parseSet(variants[v].Set, join(variantsKey, variants[v].Name), problems), problems)
		}
		first := len(cells)
		for g := range max(1, len(cards)) {
			cell := row.clone()
			if len(cards) > 0 {
				cell.Deploy.GPUs = []GPU{{Card: cards[g].Card, Count: max(1, cards[g].Count)}}
				if price := cards[g].HourlyPrice; price != nil {
					cell.Deploy.GPUs[0].HourlyPrice = new(*price)
				}
				cell.apply(s.parseSet(cards[g].Set, item(gpusKey, g)+".set", problems), problems)
			}
			if keys := len(cell.origins); keys*count > maxMatrixKeys {
				matrix.fail(variantsKey, "and deploy.gpus make %d runs of %d keys and items, more than the limit of %d in all; split the scenario", count, keys, maxMatrixKeys)
				return nil
			}
			cell.normalize()
			cell.absolutize(cell.Deploy.Target, variants, cell.folderOf)
			cell.gatherLimits()
			cell.fillDependentDefaults()
			checker{cell, problems}.cell(cells[first:])
			cell.dropTune()
			cells = append(cells, cell)
		}
	}
	for g, step := 0, max(1, len(cards)); g < step && len(variants) > 0; g++ {
		var onCard []*Scenario
		for i := g; i < len(cells); i += step {
			onCard = append(onCard, cells[i])
		}
		linkSiblings(onCard, variants, problems)
	}
	return cells
}

func (s *Scenario) parseSet(set []Override, owner string, problems *Problems) []change {
	changes := parseOverrides(set, func(path string) origin { return s.origins.of(join(owner, path)) }, problems)
	return slices.DeleteFunc(changes, func(c change) bool { return !allowedInSet(c, problems) })
}
