package progress

import "slices"

// TrendLength is the most characters of a trend.
const TrendLength = 30

// Figure is a live figure, ready to show. One without a Value is a warning, and its Label says of what.
type Figure struct {
	Label, Value string
	// Bound words its limit, if it has one.
	Bound  string
	Broken bool
	// Trend has a character for each recent moment, oldest first.
	Trend string
}

// Verdict words the bound, and says in words that it is broken, since there may be no colour.
func (f Figure) Verdict() string {
	if f.Broken && f.Bound != "" {
		return "BROKEN: " + f.Bound
	}
	return f.Bound
}

// String leaves out the trend.
func (f Figure) String() string {
	switch {
	case f.Value == "":
		return f.Label
	case f.Bound == "":
		return f.Label + " " + f.Value
	}
	return f.Label + " " + f.Value + " (" + f.Verdict() + ")"
}

// WithFigures puts the figures after a status's first part, so that a short line keeps them.
func WithFigures(parts []string, figures []Figure) []string {
	var texts []string
	for _, figure := range figures {
		texts = append(texts, figure.String())
	}
	first := min(len(parts), 1)
	return slices.Concat(parts[:first], texts, parts[first:])
}
