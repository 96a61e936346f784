package scenarios

import (
	"testing"
)

func reload(t *testing.T, s *Scenario) *Scenario {
	t.Helper()
	text, err := s.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return mustLoad(t, save(t, string(text)))
}

func TestMarshalReadsBack(t *testing.T) {
	for _, source := range append(Shipped(), "testdata/cluster.yaml") {
		s := mustLoad(t, source)
		for _, s := range append(mustExpand(t, s), s) {
			same(t, reload(t, s), s)
		}
	}
}

// yaml.v3's own encoder writes these as block scalars, which then read back changed or not at all.
func TestMarshalKeepsTextOfSeveralLines(t *testing.T) {
	s := mustLoad(t, save(t, minimal))
	s.GenerationParams.StoppingWords = []string{" #-\n", "\n\t", "\n-", "\n {\n", " \t{\n#"}
	same(t, reload(t, s), s)
}
