package textfile

import (
	"encoding/json"
	"strings"
	"testing"
)

// shape measures a decoded value: its nesting, and its longest list.
func shape(value any) (depth, longest int) {
	items, isList := value.([]any)
	if !isList {
		return 0, 0
	}
	longest = len(items)
	for _, item := range items {
		d, l := shape(item)
		depth, longest = max(depth, d), max(longest, l)
	}
	return depth + 1, longest
}

func FuzzCheckJSON(f *testing.F) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, seed := range []string{`[1,2,3]`, `[1,2,3,4]`, `[[1,2,3],[1,2,3],"a\",,,,[\\"]`, nested(100), nested(101), `]],"\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		refusal := CheckJSON([]byte(text), 3)
		var value any
		if err := json.Unmarshal([]byte(text), &value); err != nil || strings.Contains(text, "{") {
			if line := JSONErrorLine([]byte(text), err); line > 1+strings.Count(text, "\n") {
				t.Errorf("%v is placed at line %d", err, line)
			}
			return
		}
		if depth, longest := shape(value); (refusal != nil) != (depth > 100 || longest > 3) {
			t.Errorf("%d levels and %d items gave %v", depth, longest, refusal)
		}
	})
}
