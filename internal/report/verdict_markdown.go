package report

import (
	"io"
	"slices"
	"strings"

	"github.com/servebench/servebench/results"
)

var signs = map[string]string{"pass": "✅", "fail": "❌", "inconclusive": "⚠️", "no baseline": "ℹ️"}

// VerdictMarkdown writes verdicts for a pull request, in the Markdown of GitHub and GitLab.
func VerdictMarkdown(w io.Writer, verdicts ...results.Verdict) error {
	var blocks []string
	for i := range verdicts {
		blocks = append(blocks, verdict{&verdicts[i]}.markdown()...)
	}
	_, err := io.WriteString(w, strings.Join(blocks, "\n\n")+"\n")
	return err
}

// markdown leads with the sentence, since a page is read from its top.
func (v verdict) markdown() []string {
	blocks := []string{joinPresent(" ", "###", signs[v.word()], "Performance gate:", v.marked(escapeMarkdown(v.word()))), escapeMarkdown(v.Summary)}
	return slices.Concat(blocks, markdownNotices(v.origin()), markdownTables(v.tables()), markdownList("Warnings", v.Warnings))
}
