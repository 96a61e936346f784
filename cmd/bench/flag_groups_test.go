package main

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestHelpListsEveryFlagOnceAndUnderAHeading(t *testing.T) {
	for _, cmd := range newRootCommand().Commands() {
		var out strings.Builder
		execute(t.Context(), []string{cmd.Name(), "--help"}, &out, io.Discard)
		help, flags := out.String(), 0
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Hidden {
				return
			}
			flags++
			if lines := regexp.MustCompile(`(?m)^ {6}--`+flag.Name+` `).FindAllString(help, -1); len(lines) != 1 {
				t.Errorf("%s lists --%s %d times", cmd.Name(), flag.Name, len(lines))
			}
		})
		if flags > 15 && !strings.Contains(help, "\nCommon flags:\n") {
			t.Errorf("%s has %d flags in one list; call groupFlags", cmd.Name(), flags)
		}
		if _, others, found := strings.Cut(help, "\nOther flags:\n"); found {
			t.Errorf("%s has flags in no group:\n%s", cmd.Name(), others)
		}
	}
}
