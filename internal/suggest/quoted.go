package suggest

import (
	"fmt"
	"strings"
)

// Quoted lists choices for a message. They may come from strangers, so their number and length are bounded.
func Quoted(names []string) string {
	const most = 60
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.80q", name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}
