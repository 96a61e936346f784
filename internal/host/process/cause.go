package process

import (
	"regexp"
	"strings"
)

// CauseLines is how far back in a log its end's cause is looked for. Each of an engine's processes prints a traceback.
const CauseLines = 1000

var (
	// raised matches the last line of a Python traceback after any logger's prefix, and llama.cpp's failed load.
	raised = regexp.MustCompile(`(?:^|[\])]:? )((?:\w+\.)*\w*(?:Error|Exception): .+)|(error loading model: .+)`)
	// relayed matches what a parent process says of its child's failure. Whatever follows is a consequence.
	relayed = regexp.MustCompile(`(?i)root cause|EngineDeadError|received sigquit|scheduler is dead`)
)

// Cause finds, in a failed program's last lines, the error that the others follow from. It is empty if none stands out.
func Cause(lines []string) (cause string) {
	for _, line := range lines {
		if relayed.MatchString(line) {
			break
		}
		if match := raised.FindStringSubmatch(line); match != nil && !strings.Contains(line, "WARNING") {
			cause = match[1] + match[2]
		}
	}
	return cause
}
