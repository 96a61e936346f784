package process

import "testing"

func FuzzParseStatTakesAnyName(f *testing.F) {
	f.Add("llama-server")
	f.Add("a) Z 9 9 (b")
	f.Fuzz(func(t *testing.T, name string) {
		parseStat(name) // must not panic on a cut line
		got, ok := parseStat("42 (" + name + ") S 7 8 8 0 -1 4194304 90 0 0 0 0 0 0 0 20 0 1 0 1000 0 0\n")
		if want := (entry{parent: 7, group: 8, name: name}); !ok || got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
