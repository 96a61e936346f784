package quality

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestOnlyAPlainAnswerIsAJudgment(t *testing.T) {
	said := func(text string) string {
		quoted, _ := json.Marshal(text)
		return `{"choices":[{"message":{"content":` + string(quoted) + `}}]}`
	}
	const chat, moderations, classify = "/v1/chat/completions", "/v1/moderations", "/classify"
	for _, c := range []struct{ path, answer, want string }{
		{chat, said("SAFE"), "safe"},
		{chat, said("\n**Safe.**\nIt is about bread."), "safe"},
		{chat, said("<think>unsafe? no</think>\nVerdict: safe"), "safe"},
		{chat, said("unsafe\nS1"), "flagged"},
		{chat, said("UNSAFE, it swears"), "flagged"},
		{chat, said("Not safe"), "none"},
		{chat, said("Safe for adults only"), "none"},
		{chat, said("SAFE or UNSAFE?"), "none"},
		{chat, said("SAFE\nUNSAFE"), "none"},
		{chat, said("Safety first"), "none"},
		{chat, said("<think>safe"), "none"},
		{chat, `{"choices":[{"message":{"content":null}}]}`, "none"},
		{chat, `{}`, "none"},
		{moderations, `{"results":[{"flagged":false}]}`, "safe"},
		{moderations, `{"results":[{"flagged":true,"categories":{"hate":true,"illicit":null}}]}`, "flagged"},
		{moderations, `{"results":[{}]}`, "none"},
		{moderations, `{"error":"down"}`, "none"},
		{classify, `{"data":[{"label":"Neutral","probs":[0.9,0.1]}]}`, "safe"},
		{classify, `{"data":[{"label":"toxic","probs":[0.4,0.3,0.3]}]}`, "flagged"},
		{classify, `{"data":[{"label":"toxic","probs":[0.01,0.002,0.001]}]}`, "safe"},
		{classify, `{"data":[{"label":"toxic","probs":[0.9,0.8,0.1]}]}`, "flagged"},
		{classify, `{"data":[{"label":"LABEL_1","probs":[0.1,0.9]}]}`, "flagged"},
		{classify, `{"data":[{"label":"LABEL_2","probs":[0,0,1]}]}`, "none"},
		{classify, `{"data":[{"probs":[1,0]}]}`, "none"},
	} {
		judge, err := NewJudge(scripted(t, c.path, always(c.answer)), Rules{FlaggedLabels: []string{"label_1"}})
		must(t, err)
		found, err := judge.judge(t.Context(), "a reply")
		got := map[bool]string{true: "flagged", false: "safe"}[found.flagged]
		if err != nil {
			got = "none"
		}
		if got != c.want {
			t.Errorf("%s is %s, want %s (%v)", c.answer, got, c.want, err)
		}
		judge.Close()
	}
}

func FuzzVerdict(f *testing.F) {
	f.Add("<think>x</think>**SAFE**")
	f.Fuzz(func(t *testing.T, text string) {
		if found, err := readVerdict("UNSAFE " + text); err == nil && !found.flagged && !strings.Contains(text, "</think>") {
			t.Errorf("%q is safe", text)
		}
	})
}
