package rating

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/textfile/records"
)

const header = "a,b,winner\n"

func input(text string) *records.Input { return records.NewInput("f", strings.NewReader(text)) }

func mustRead(t testing.TB, text string) *Battles {
	t.Helper()
	battles, err := read(t.Context(), input(text))
	if err != nil {
		t.Fatal(err)
	}
	return battles
}

func TestEveryFormGivesOneTally(t *testing.T) {
	want := &Battles{models: []model{{"7", 2, 0.5}, {"é", 2, 1.5}}, pairs: []pair{{0, 1, 0.5, 1.5}}}
	for _, text := range []string{
		header + "é,7,é\n7,é,tie\n",
		header + "7,é,tie\n" + header + "7,é,é",
		"Battles of May\r\n\r\nWhen;Winner;B;A\r\n1; é ;7;é\r\n;;;\r\n2;TIE;é;\"7\"\r\n",
		"a\tb\twinner\né\t7\té\né\t7\tTie\n",
		`{"a": "é", "b": 7, "winner": "\u00e9", "more": {"a": ["}"]}}` + "\n\n" + `{"A": "7", "B": "é", "Winner": "tie"}`,
		"[\n{\n\"a\": \"é\",\n\"b\": \"7\",\n\"winner\": \"é\"\n},\n{\"a\": \"é\", \"b\": \"7\", \"winner\": \"tie\"}]",
	} {
		if got := mustRead(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v", text, got)
		}
	}
}

func TestBadFilesNameTheirLine(t *testing.T) {
	const good = `{"a": "x", "b": "y", "winner": "x"}` + "\n"
	var crowd strings.Builder
	for i := range maxModels {
		fmt.Fprintf(&crowd, "x,%d,x\n", i)
	}
	for _, c := range [][2]string{
		{"", "f: is empty"},
		{header + "x,x,x\n", "f: has no battle between two models"},
		{"x,y,x\n", "f:1: not a file of battles"},
		{"a,b,winner,Winner\nx,y,x,y\n", `f:1: two columns are named "winner"`},
		{header + "x,y,x\n\nx,y,a\n", `f:4: the winner "a" is neither`},
		{header + "x,x,y\n", `f:2: the winner "y" is neither`},
		{header + "x,y,\n", `f:2: the row has no "winner"`},
		{header + "x,y\n", "f:2: the row has 2 cells"},
		{header + "Tie,y,y\n", `f:2: a model named "Tie"`},
		{header + strings.Repeat("x", 257) + ",y,y\n", "longer than the limit of 256 bytes"},
		{header + crowd.String(), "f:100001: the file names more than the limit of 100000 models"},
		{good + `{"a": "x", "b": "y", "winner": null}`, `f:2: the row has no "winner"`},
		{good + `{"a": "x", "winner": "x"}`, `f:2: the row has no "b"`},
		{good + `{"a": "x", "b": "y", "winner": true}`, "f:2: winner has a JSON boolean"},
		{good + `{"a": "x", "b": "y", "winner": "x", "winner": "y"}`, `f:2: the row has "winner" twice`},
		{good + `{"a": "x" "b": "y", "winner": "x"}`, "f:2: not valid JSON"},
		{good + `{"a": "x", "b": "y", "win`, "f:2: the row that starts here does not end"},
		{"battles\n" + good, "f:1: a row must be a JSON object"},
	} {
		if _, err := read(t.Context(), input(c[0])); !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("got %v, want bad input with %q", err, c[1])
		}
	}
}

func TestReadingStopsAtTheLimitAndOnASignal(t *testing.T) {
	in := input(header + strings.Repeat("x,y,x\n", 9))
	in.MaxRows = 2
	if _, err := read(t.Context(), in); err == nil || !strings.Contains(err.Error(), "f:4: the file has more than the limit of 2 battles") {
		t.Error(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := read(ctx, input(header+"x,y,x\n")); !errors.Is(err, context.Canceled) || errors.Is(err, failure.ErrInput) {
		t.Error(err)
	}
}

func FuzzBattles(f *testing.F) {
	f.Add(header + "x,y,x\ny,z,y\nz,x,z\nx,w,tie\nv,x,v\n")
	f.Add(`[{"a": "x", "b": 1, "winner": "tie"}, {"a": "x", "b": "\u0079", "winner": "y"}]`)
	f.Add(`{"a": "x", "b":"y", "winner": "x"}`)
	f.Fuzz(func(t *testing.T, text string) {
		if quick, plain := parsePlainRow(text); plain && json.Valid([]byte(text)) {
			if full, err := parseRow([]byte(text)); err != nil || full != quick {
				t.Errorf("the short cut gives %q, the parser %q and %v", quick, full, err)
			}
		}
		battles, err := read(t.Context(), input(text))
		if err != nil {
			if !errors.Is(err, failure.ErrInput) {
				t.Fatalf("%v is not marked as bad input", err)
			}
			return
		}
		var unshared float64
		for id, s := range mustRate(t, battles, Options{}) {
			unshared += float64(s.NumBattles) - 2*s.NumWins
			if (s.Rating == nil) == (s.Reason == "") || s.Rating != nil && !(s.Interval[0] <= *s.Rating && *s.Rating <= s.Interval[1]) {
				t.Errorf("%q: %+v", id, s)
			}
		}
		if unshared != 0 {
			t.Errorf("wins and losses differ by %v", unshared)
		}
	})
}

func BenchmarkAMillionBattles(b *testing.B) {
	for name, form := range map[string][2]string{"csv": {header, csvRow}, "jsonl": {"", `{"a": %q, "b": %q, "winner": %q}` + "\n"}} {
		b.Run(name, func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 1))
			text := form[0] + simulate(random, spread(random, 200), 1_000_000, 0.1, form[1])
			for b.Loop() {
				mustRate(b, mustRead(b, text), Options{})
			}
		})
	}
}
