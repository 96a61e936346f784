package console

import (
	"strings"
	"testing"
)

func TestTableLinesArePlainAndEndWithoutSpaces(t *testing.T) {
	var out strings.Builder
	if err := Table(&out, []string{"Run", "Why"}, [][]string{{"a\x1bb", "one\ntwo"}, {"long_v1", ""}}); err != nil {
		t.Fatal(err)
	}
	if want := " Run      Why\n------------------\n a b      one two\n long_v1\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
