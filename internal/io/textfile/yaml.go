package textfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var yamlError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

// ExplainYAML gives the line of a YAML parser's error, and words it with its likely cause.
func ExplainYAML(text []byte, err error) (line int, message string) {
	reason := err.Error()
	if match := yamlError.FindStringSubmatch(reason); match != nil {
		line, _ = strconv.Atoi(match[1]) // the parser gives none for the first line
		reason = match[2]
	}
	advice := "check the indentation and brackets near here, and quote text that holds { } # * or a colon"
	switch lines := "\n" + string(text); {
	case strings.Contains(reason, "anchor '"): // the name may be a password that begins with *
		reason, advice = "an alias has no anchor", "put text that starts with * in quotes"
	case strings.Contains(reason, "escape") || strings.Contains(reason, "hexdecimal"):
		advice = "put text with backslashes in single quotes"
	case strings.Contains(lines, "\n\t"):
		advice = "indent with spaces, not tabs"
	case strings.Contains(lines, "\n```"):
		advice = "remove the ``` lines"
	case strings.Contains(lines, "\u00a0"):
		advice = "replace the no-break spaces (U+00A0) with plain ones"
	}
	return max(line, 1), fmt.Sprintf("is not valid YAML (%.100s); %s", reason, advice)
}
