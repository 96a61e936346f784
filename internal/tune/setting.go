package tune

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// setting is a scenario's key or a server's flag, with the values to try.
type setting struct {
	engine.Setting
	values []*scenarios.JSON
	// own is the starting point's value; nil for a flag that it lacks.
	own *scenarios.JSON
}

func (s setting) isFlag() bool { return strings.HasPrefix(s.Name, "-") }

func (s setting) ownArgument(server engine.Engine, command []string) *scenarios.JSON {
	written, value := engine.LastFlag(command, func(name string) bool { return server.SameFlag(name, s.Name) })
	switch {
	case written == "" && s.Default == "":
		return nil
	case written == "":
		value = s.Default
	case scenarios.IsFlag(value):
		value = ""
	}
	return new(scenarios.JSON(value))
}

// ownValue prefers a listed one that means the same, as 1s does 1000ms.
func (s setting) ownValue(scenario, start *scenarios.Scenario) *scenarios.JSON {
	own, _ := start.OverrideOf(s.Name)
	for _, value := range s.values {
		if cell, err := scenario.Tuned(map[string]*scenarios.JSON{s.Name: value}, nil); err == nil {
			if listed, _ := cell.OverrideOf(s.Name); listed == own {
				return value
			}
		}
	}
	return new(scenarios.JSON(own.Value))
}

// levelOfOwn is the one after the values, if the starting point's is not among them.
func (s setting) levelOfOwn() int {
	i := slices.IndexFunc(s.values, func(value *scenarios.JSON) bool {
		if value == nil && s.Default != "" {
			value = new(scenarios.JSON(s.Default))
		}
		return value == s.own || value != nil && s.own != nil && *value == *s.own
	})
	if i < 0 {
		return len(s.values)
	}
	return i
}

// axis orders numbers by size, and words as the engine lists them.
func (s setting) axis() axis {
	a := axis{size: len(s.values), own: s.levelOfOwn()}
	for _, cause := range s.Relieves {
		a.relieves = append(a.relieves, results.Cause(cause))
	}
	for level := range a.size + 1 {
		text := string(*cmp.Or(s.valueAt(level), new(scenarios.JSON(s.Default))))
		place, err := strconv.ParseFloat(text, 64)
		if i := slices.Index(s.Values, text); err != nil && i >= 0 {
			place = float64(i)
		} else if err != nil || place == 0 && s.Relieves != nil { // a cap of zero is none
			place = math.NaN()
		}
		a.ranks = append(a.ranks, place)
	}
	order := slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(a.ranks), math.IsNaN))))
	for level, place := range a.ranks {
		if !math.IsNaN(place) {
			a.ranks[level] = float64(slices.Index(order, place)) / float64(max(len(order)-1, 1))
		}
	}
	return a
}

func (s setting) valueAt(level int) *scenarios.JSON {
	if level == len(s.values) {
		return s.own
	}
	return s.values[level]
}

// publicAt tells hidden values apart by their place in the list.
func (s setting) publicAt(level int) *string {
	value := s.valueAt(level)
	if value == nil {
		return nil
	}
	public := new(secret.Finder).Tuned(s.Name, string(*value))
	if public != string(*value) && level < len(s.values) {
		public += " #" + strconv.Itoa(level+1)
	}
	return &public
}
