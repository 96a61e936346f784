package scenarios

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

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

// Secrets returns the hidden values and their parts, such as the key after Bearer.
// The longest come first, so that replacing them in order leaves no part of one behind.
func (s *Scenario) Secrets() []string {
	var texts []string
	for _, hidden := range s.Hidden() {
		texts = append(texts, secret.Value(hidden).Parts()...)
	}
	slices.SortFunc(texts, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(texts)
}

// RedactCommand returns a command line of bench without what Marshal would hide in its URLs, --header, --set and --extra-body.
func RedactCommand(words []string) []string { return new(secret.Finder).CommandLine(words) }
