package importer

import (
	"encoding/json"
	"strconv"
	"testing"
	"unicode/utf8"
)

// fuzzFrom checks that whatever is accepted can be stored.
func fuzzFrom(f *testing.F, seeds ...string) {
	for _, name := range seeds {
		f.Add([]byte(fixture(f, name)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var all contents
		if all.read("input", data) != nil {
			return
		}
		for _, log := range all.requestLogs {
			m := &measurement{}
			m.point = m.tally(log.samples)
			m.point.BatchSize = 1
			if log.join(m) {
				all.measurements = append(all.measurements, m)
			}
		}
		for _, d := range append(all.pages, sweeps(all.measurements)...) {
			d.conclude(3.7)
			if _, err := json.Marshal([]any{d.record, d.series}); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func FuzzPage(f *testing.F)     { fuzzFrom(f, "page.txt") }
func FuzzVLLM(f *testing.F)     { fuzzFrom(f, "vllm-appended.jsonl", "vllm-failures.json") }
func FuzzGuidellm(f *testing.F) { fuzzFrom(f, "guidellm-failures.json.gz") }
func FuzzAiperf(f *testing.F) {
	fuzzFrom(f, "aiperf-failures/profile_export_aiperf.json", "aiperf-failures/profile_export.jsonl")
}

// Go quotes valid text with escapes that Python reads in the same way.
func FuzzPythonText(f *testing.F) {
	f.Add("it's \"None\" \\ \n é \x00 [NaN")
	f.Fuzz(func(t *testing.T, text string) {
		_ = decodePython(text, new(any))
		var got []string
		if err := decodePython("["+strconv.Quote(text)+"]", &got); utf8.ValidString(text) && (err != nil || got[0] != text) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
