package secret

import (
	"slices"
	"strings"
	"testing"
)

// The spellings are those of Python's urllib, json, html and base64, and of Go's and PHP's JSON.
func TestEchoesAreHidden(t *testing.T) {
	set := NewSet(`hunter2/+"&<key`, "none", "-----\nsecond line\n")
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
			writer := NewSet("sk-hunter2", "sk-hunter2-long").Writer(&out)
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

func TestSecretsOfVariables(t *testing.T) {
	found := In(nil, []string{"PWD=" + t.TempDir(), "https_proxy=me:proxy-key@proxy:3128", "HF_ENDPOINT=http://me:hub-key@hub", "A_TOKEN=/not/a+file\n", "B=plain"})
	got := NewSet(found...).Hide("proxy-key hub-key /not/a+file plain")
	if got != "REDACTED REDACTED REDACTED plain" || slices.ContainsFunc(found, isPath) {
		t.Errorf("found %q", found)
	}
}

func TestProgramsInheritOnlyTheKeysThatTheyMayNeed(t *testing.T) {
	for _, name := range []string{"OPENAI_API_KEY", "BENCH_JUDGE_API_KEY", "AWS_SECRET_ACCESS_KEY", "HF_TOKEN"} {
		t.Setenv(name, "hunter2")
	}
	for argument, want := range map[string]string{"./model": "HF_TOKEN=hunter2", "--model=s3://b/m": "AWS_SECRET_ACCESS_KEY=hunter2 HF_TOKEN=hunter2"} {
		keys := slices.DeleteFunc(Inheritable([]string{argument}), func(variable string) bool { return !strings.HasSuffix(variable, "=hunter2") })
		if slices.Sort(keys); strings.Join(keys, " ") != want {
			t.Errorf("with %s: %q", argument, keys)
		}
	}
}
