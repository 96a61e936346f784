package texttable

import (
	"regexp"
	"strings"
)

// A wrapped line may begin at any word.
var workflowCommand = regexp.MustCompile(`(^|\s)::([A-Za-z][\w-]*(\s|::))`)

// EscapeCommands puts a backslash before a word such as ::error::, which GitHub Actions obeys at the start of a line.
func EscapeCommands(text string) string {
	if !strings.Contains(text, "::") {
		return text
	}
	return workflowCommand.ReplaceAllString(text, `$1\::$2`)
}
