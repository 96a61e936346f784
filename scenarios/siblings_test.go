package scenarios

import (
	"slices"
	"strings"
	"testing"
)

func withVariants(text string) (*Scenario, error) {
	return load([]byte("model: org/model\ndeploy: {target: sim}\n"+text), "s.yaml", "/nowhere", nil)
}

func TestABaselineStoresItsTokensAndIsNotJudgedOnFidelity(t *testing.T) {
	s, err := withVariants(`score: {against: a}
gate: {require: [fidelity.agreement>=0.9, throughput>=1]}
variants: {c: {score.against: b, score.tokens: 7}, b: {}, a: {}}`)
	if err != nil {
		t.Fatal(err)
	}
	cells, _ := s.Expand()
	c, b, a := cells[0], cells[1], cells[2]
	if c.Score.Sibling() != "b" || c.Score.Reference || b.Score.Sibling() != "a" || !b.Score.Reference || a.Score.Against != "" || !a.Score.Reference {
		t.Errorf("got %+v, %+v and %+v", c.Score, b.Score, a.Score)
	}
	if b.Score.Tokens != 7 || len(b.Gate.Require) != 2 || !slices.Equal(a.Gate.Require, []string{"throughput>=1"}) {
		t.Errorf("got %d tokens, and the requirements %v and %v", b.Score.Tokens, b.Gate.Require, a.Gate.Require)
	}
}

func TestABaselineThatCannotBeIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"variants: {a: {score.against: z}, b: {}}":                                        "the name of a variant",
		"score: {against: a}":                                                             "the name of a variant",
		"variants: {a: {score.against: a}, b: {}}":                                        "names its own variant",
		"variants: {c: {score.against: a}, a: {score.against: b}, b: {score.against: a}}": "circle (a, b, a)",
		"score: {against: a}\nvariants: {a: {score.against: b}, b: {}}":                   "circle (a, b, a)",
		"variants: {a: {score.prompts: 5}, b: {score.against: a, score.prompts: 6}}":      "differs from that of the baseline a",
	} {
		if _, err := withVariants(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
