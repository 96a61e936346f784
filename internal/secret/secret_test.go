package secret

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// The spellings are those of Python's urllib, json, html and base64, and of Go's and PHP's JSON.
func TestEchoesAreHidden(t *testing.T) {
	set := NewSet(Keys(`hunter2/+"&<key`, "none", "-----\nsecond line\n")...)
	for echo, want := range map[string]string{
		`a hunter2/+"&<key b`:            "a REDACTED b",
		`hunter2%2F%2B%22%26%3Ckey`:      "REDACTED",
		`hunter2/%2B%22%26%3Ckey`:        "REDACTED",
		`hunter2/+\"&<key`:               "REDACTED",
		`hunter2\/+\"&<key`:              "REDACTED",
		`hunter2/+\"\u0026\u003ckey`:     "REDACTED",
		`hunter2/+\\\"&<key`:             "REDACTED",
		`hunter2/+&quot;&amp;&lt;key`:    "REDACTED",
		`Basic OmE6aHVudGVyMi8rIiY8a2V5`: "Basic OmE6REDACTED",
		`Basic Omh1bnRlcjIvKyImPGtleQ==`: "Basic OmREDACTEDQ==",
		`Basic YTpodW50ZXIyLysiJjxrZXk=`: "Basic YTpREDACTEDk=",
		`key hunter2/+... (HTTP 401)`:    "key REDACTED... (HTTP 401)",
		`key hunter2%2...`:               "key REDACTED...",
		"second line":                    "REDACTED",
		"none hunt... hunter2":           "none hunt... hunter2",
	} {
		if got := set.Hide(echo); got != want {
			t.Errorf("%s became %s, want %s", echo, got, want)
		}
	}
}

func TestWriterHidesHoweverTheOutputIsCut(t *testing.T) {
	for _, padding := range []int{0, longestLine - 4, longestLine + 4} {
		for _, size := range []int{1, 7, 4096} {
			var out strings.Builder
			writer := NewSet(Keys("sk-hunter2", "sk-hunter2-long")...).Writer(&out)
			before := strings.Repeat("_", padding)
			for chunk := range slices.Chunk([]byte(before+"sk-hunter2-long\nand sk-hunter2"), size) {
				_, _ = writer.Write(chunk)
			}
			if err := writer.Flush(); err != nil || out.String() != before+"REDACTED\nand REDACTED" {
				t.Errorf("padding %d, chunks of %d: %q, %v", padding, size, strings.TrimLeft(out.String(), "_"), err)
			}
		}
	}
}

func TestPartsAndShortValuesAreHiddenInAnEcho(t *testing.T) {
	var f Finder
	f.Named("HTTPS_PROXY", "me:proxy%2Fpass@proxy.example:3128")
	f.Named("OTLP_HEADERS", "Authorization=Bearer swordfish,team=bluewhale")
	f.Named("STORE", "Protocol=https;AccountKey=c2VjcmV0IGtleQ==")
	f.Named("HOOK", "https://hooks.example/services/x7Kq2Lm9Zp4w")
	f.Arguments([]string{"--db-pin", "4821", "--tag", "a-{port}-tigerlily"})
	set := NewSet(f.Found...)
	for echo, want := range map[string]string{
		"proxy/pass at proxy.example:3128":    "REDACTED at proxy.example:3128",
		"Basic bWU6cHJveHkvcGFzcw==":          "Basic REDACTED",
		"Authorization swordfish bluewhale":   "Authorization REDACTED REDACTED",
		"AccountKey c2VjcmV0IGtleQ==":         "AccountKey REDACTED",
		"no hook x7Kq2Lm9Zp4w":                "no hook REDACTED",
		"Namespace(db_pin='4821', n=4821)":    "Namespace(db_pin='REDACTED', n=4821)",
		`["--db-pin", "4821"] a-80-tigerlily`: `["--db-pin", "REDACTED"] a-80REDACTED`,
	} {
		if got := set.Hide(echo); got != want {
			t.Errorf("%s became %s, want %s", echo, got, want)
		}
	}
}

func TestShortValuesAreHiddenInAWholeCommand(t *testing.T) {
	var f Finder
	given := []string{"--pin", "4821", "--api-key", "k1", "k2x"}
	f.Arguments(given)
	got := NewSet(f.Found...).HideAll(append([]string{"serve", "--port", "4821"}, given...))
	if want := "serve --port 4821 --pin REDACTED --api-key REDACTED REDACTED"; strings.Join(got, " ") != want {
		t.Errorf("got %q", got)
	}
}

func TestInheritedVariablesAreHiddenInAProgramsOutput(t *testing.T) {
	for name, value := range map[string]string{"FOLDER": t.TempDir(), "ROUTE": "x7Kq2Lm9Zp4w", "TEAM": "benchmark", "A_TOKEN": "swordfish", "OMP_NUM_THREADS": "8"} {
		t.Setenv(name, value)
	}
	plain := "a benchmark with OMP_NUM_THREADS=8 in " + os.Getenv("FOLDER")
	got := OfProgram(nil, os.Environ()).Hide("x7Kq2Lm9Zp4w swordfish TEAM=benchmark {'TEAM': 'benchmark'} " + plain)
	if want := "REDACTED REDACTED TEAM=REDACTED {'TEAM': 'REDACTED'} " + plain; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestProgramsInheritOnlyTheKeysThatTheyMayNeed(t *testing.T) {
	for _, name := range []string{"OPENAI_API_KEY", "BENCH_API_KEY", "BENCH_FINGERPRINT_KEY", "BENCH_JUDGE_API_KEY", "AWS_SECRET_ACCESS_KEY", "HF_TOKEN"} {
		t.Setenv(name, "hunter2")
	}
	for argument, want := range map[string]string{"./model": "HF_TOKEN=hunter2", "--model=s3://b/m": "AWS_SECRET_ACCESS_KEY=hunter2 HF_TOKEN=hunter2"} {
		keys := slices.DeleteFunc(Inheritable([]string{argument}), func(variable string) bool { return !strings.HasSuffix(variable, "=hunter2") })
		if slices.Sort(keys); strings.Join(keys, " ") != want {
			t.Errorf("with %s: %q", argument, keys)
		}
	}
}
