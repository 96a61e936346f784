package scenarios

import (
	"reflect"

	"github.com/servebench/servebench/internal/secret"
)

// Hidden is a value that is not known to be harmless, and that Marshal therefore leaves out.
type Hidden struct {
	// Key is the dotted key that holds it.
	Key string
	// Name is its flag, variable, header or field, if it has one.
	Name string
	Text string
}

// Hidden returns the hidden values of the scenario, its variants and its cards.
func (s *Scenario) Hidden() []Hidden {
	var f secret.Finder
	f.Scenario("", encode(reflect.ValueOf(s).Elem(), ""))
	hidden := make([]Hidden, len(f.Found))
	for i, value := range f.Found {
		hidden[i] = Hidden(value)
	}
	return hidden
}
