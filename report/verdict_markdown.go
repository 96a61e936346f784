package report

import (
	"io"
	"regexp"
	"strings"

	"github.com/servebench/servebench/results"
)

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
	sign := map[string]string{"pass": "✅", "fail": "❌", "inconclusive": "⚠️"}[v.word()]
	blocks := []string{joinPresent(" ", "###", sign, "Performance gate:", v.marked(escapeMarkdown(v.word()))), escapeMarkdown(v.Summary)}
	if v.Simulated {
		blocks = append(blocks, "> Simulated figures come from a model of a server. No GPU produced them.")
	}
	for _, t := range v.tables() {
		blocks = append(blocks, "#### "+escapeMarkdown(t.Caption), t.markdown())
		for _, note := range t.Notes {
			blocks = append(blocks, escapeMarkdown(note))
		}
	}
	if len(v.Warnings) > 0 {
		var items []string
		for _, warning := range v.Warnings {
			items = append(items, "- "+escapeMarkdown(warning))
		}
		blocks = append(blocks, "#### Warnings", strings.Join(items, "\n"))
	}
	return blocks
}

func (t *table) markdown() string {
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |" }
	var names, rules []string
	for _, c := range t.Columns {
		names, rules = append(names, c.Name), append(rules, map[bool]string{false: "---", true: "--:"}[c.Numeric])
	}
	lines := []string{line(names), line(rules)}
	for _, r := range t.Rows {
		cells := make([]string, len(r.Cells))
		for i, cell := range r.Cells {
			if cells[i] = escapeInline(cell); t.Columns[i].verbatim && !strings.ContainsAny(cell, "`|") {
				cells[i] = "`" + cell + "`"
			}
			if r.Bad {
				cells[i] = "**" + cells[i] + "**"
			}
		}
		lines = append(lines, line(cells))
	}
	return strings.Join(lines, "\n")
}

var (
	// An underscore inside a word is no markup, and figures' names are full of them.
	inlineMarkup = regexp.MustCompile("[\\\\`*\\[\\]<>|&~$]|[[:alnum:]](?:_[[:alnum:]]+)+|_")
	// Hosts find mentions, references, emoji and links after the Markdown is read, so a backslash does not stop them.
	hostMarkup  = regexp.MustCompile(`(?i)(\B@|[#!]|:|\bwww)([\w/.+-])|(@)([a-z])`)
	blockMarkup = regexp.MustCompile(`^(\d*)([.)](?: |$)|[-+=#/])`)
)

// escapeMarkdown makes text a paragraph that shows as it was written.
func escapeMarkdown(text string) string {
	return blockMarkup.ReplaceAllString(escapeInline(clean(text)), `$1\$2`)
}

func escapeInline(text string) string {
	text = inlineMarkup.ReplaceAllStringFunc(text, func(found string) string {
		if len(found) > 1 {
			return found
		}
		return `\` + found
	})
	const wordJoiner = "&#8288;"
	return hostMarkup.ReplaceAllString(text, "${1}${3}"+wordJoiner+"${2}${4}")
}
