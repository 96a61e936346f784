package loadgen

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

const (
	completionFrame = `{"id":"a","choices":[{"index":0,"text":"@","finish_reason":null}],"usage":null}`
	chatFrame       = `{"choices":[{"index":3,"delta":{"content":"@"}}],"id":"a"}`
)

func framed(frame, text string) []byte { return []byte(strings.Replace(frame, "@", text, 1)) }

func TestAFrameIsLearnedFromOneEvent(t *testing.T) {
	for _, shape := range []string{completionFrame, chatFrame} {
		var f frame
		if err := f.decode(new(payload), framed(shape, "a")); err != nil {
			t.Fatal(err)
		}
		if text := f.textOf(framed(shape, " héllo")); string(text) != " héllo" {
			t.Errorf("%s gave %q", shape, text)
		}
	}
}

func FuzzAFrameChangesNoResult(f *testing.F) {
	for _, shape := range []string{
		completionFrame, chatFrame,
		`{"choices":[{"delta":{"content":"@","reasoning":"hm"}}]}`,
		`{"choices":[{"text":"@","finish_reason":"stop"}],"usage":{"completion_tokens":2}}`,
		`{"choices":[{"text":"a"},{"text":"@"}]}`, `{"choices":[{"text":"old","text":"@"}]}`, `{"choices":[{"text":["@"]}]}`,
	} {
		for _, text := range []string{"b", "", `\n`, `\"`, `\`, "}]", `b","finish_reason":"error`, `b"},{"text":"c`} {
			f.Add(shape, "a", text)
			f.Add(shape, text, "a")
		}
	}
	f.Fuzz(func(t *testing.T, shape, first, second string) {
		var shortcut frame
		var got, want payload
		if !json.Valid(framed(shape, first)) {
			return
		}
		for _, text := range []string{first, second, first} {
			data := framed(shape, text)
			gotErr, wantErr := shortcut.decode(&got, data), want.decode(data)
			if diff := cmp.Diff(want, got, cmp.AllowUnexported(payload{}, choiceDelta{}, usage{}), cmpopts.EquateEmpty()); diff != "" || (gotErr == nil) != (wantErr == nil) {
				t.Fatalf("%s: errors %v and %v\n%s", data, wantErr, gotErr, diff)
			}
			clear(data) // as the next read would
		}
	})
}
