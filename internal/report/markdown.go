package report

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/results"
)

// Markdown writes the runs' answers, warnings, diagnoses and tables in the Markdown of GitHub and GitLab.
func Markdown(w io.Writer, runs ...*results.Run) error {
	shown, err := Options{}.prepare(runs)
	if err != nil {
		return err
	}
	blocks := append([]string{"## " + escapeMarkdown(markedAll(shown, title(shown)))}, markdownNotices(originOf(shown))...)
	if text := choice(shown); text != "" {
		blocks = append(blocks, escapeMarkdown(text))
	}
	var facts []string
	for _, f := range leadFacts(shown) {
		if f.Name != "Cost" { // the sentences give it
			facts = append(facts, "- "+f.Name+": "+escapeMarkdown(f.Value))
		}
	}
	blocks = append(blocks, strings.Join(facts, "\n"))
	if len(shown) > 1 {
		blocks = slices.Concat(blocks, variantsMarkdown(shown), markdownTables(slices.Concat(leaderboards(shown), withRows(leftOutTable(shown)), twinTables(shown))), markdownList("Caveats", caveats(shown)))
	}
	for _, r := range shown {
		if r.Predicted && r.onlyRanked {
			continue
		}
		if len(shown) > 1 {
			blocks = append(blocks, "### "+escapeMarkdown(r.heading()))
		}
		blocks = append(blocks, escapeMarkdown(joinPresent(" ", r.answer(), r.details(), r.costSentence())))
		blocks = slices.Concat(blocks, markdownList("Warnings", append(r.problemSentences(), r.warnings()...)),
			markdownList("Why it stops scaling", r.diagnosisSentences()),
			markdownTables(withRows(append(r.pointTables(), r.stressTable(), r.errorsTable(), r.qualityTable())...)))
		if r.Gate != nil {
			blocks = append(blocks, verdict{r.Gate}.markdown()...)
		}
	}
	_, err = io.WriteString(w, strings.Join(blocks, "\n\n")+"\n")
	return err
}

func markdownNotices(of origin) (blocks []string) {
	for _, notice := range of.notices() {
		blocks = append(blocks, "> "+notice)
	}
	return blocks
}

func markdownTables(tables []*table) (blocks []string) {
	for _, t := range tables {
		blocks = append(blocks, "#### "+escapeMarkdown(t.Caption), t.markdown())
		for _, note := range t.Notes {
			blocks = append(blocks, escapeMarkdown(note))
		}
	}
	return blocks
}

func markdownList(heading string, sentences []string) []string {
	if len(sentences) == 0 {
		return nil
	}
	items := make([]string, len(sentences))
	for i, sentence := range sentences {
		items[i] = "- " + escapeMarkdown(sentence)
	}
	return []string{"#### " + heading, strings.Join(items, "\n")}
}

func (t *table) markdown() string {
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |" }
	var names, rules []string
	for _, c := range t.Columns {
		names, rules = append(names, joinPresent("<br>", escapeInline(c.Name), escapeInline(c.Unit))), append(rules, map[bool]string{false: "---", true: "--:"}[c.Numeric])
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
