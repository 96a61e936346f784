package report

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/servebench/servebench/results"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string
)

// The template is parsed on first use, so that commands which make no report do not pay for it.
var pageTemplate = sync.OnceValues(func() (*template.Template, error) {
	return template.New(pageFile).Parse(pageSource)
})

type page struct {
	// Title is also on each printed page, unless Run names the only run.
	Title, Run string
	// Origin marks the tiles, and Notices explain the marks.
	Origin  string
	Notices []string
	// Answer is followed by the sentences about the runs that it leaves out.
	Answer   string
	Others   []string
	Facts    []fact
	Tiles    []tile
	Details  string
	Verdicts []verdictOnPage
	Problems []string
	// Warnings touch the answer. Remarks do not, and are folded away.
	Warnings, Remarks []string
	Sections          []section
}

type verdictOnPage struct{ Result, Sentence string }

func (o Options) renderPage(runs []*run, drawn drawings) ([]byte, error) {
	p := page{
		Title: markedAll(runs, title(runs)), Origin: originOf(runs).words(), Notices: originOf(runs).notices(),
		Facts: leadFacts(runs), Problems: attributed(inDetail(runs), (*run).problemSentences),
	}
	if runs[0].mixed {
		p.Notices = append(p.Notices, "Each kind of run is ranked apart.")
	}
	p.Notices = slices.Concat(attributed(inDetail(runs), (*run).judgedAgain), p.Notices, crowdNotices(runs), predictionNotices(runs))
	p.Answer, p.Others = lead(runs)
	p.Warnings, p.Remarks = sortedWarnings(runs)
	p.Warnings = append(p.Warnings, drawn.warnings()...)
	if r := runs[0]; len(runs) == 1 {
		p.Run, p.Tiles, p.Details = r.printedName(), r.tiles(), r.support()
	}
	for _, r := range inDetail(runs) {
		if !slices.ContainsFunc(inDetail(runs), r.outdatedBy) {
			p.addVerdict(r, len(runs) > 1)
		}
	}
	m := &material{Options: o, runs: runs, drawn: drawn}
	for _, build := range pageSections {
		for _, s := range slices.DeleteFunc(build(m), section.empty) {
			s.ID = cmp.Or(s.ID, "section-"+strconv.Itoa(len(p.Sections)))
			p.Sections = append(p.Sections, s)
		}
	}
	if m.err != nil {
		return nil, m.err
	}
	p.dropDeadLinks()
	return p.render()
}

// support is what the answer rests on, with one mark.
func (r *run) support() string {
	if details := r.details(); details != "" || r.validity() == "" {
		return joinPresent(" ", details, r.validity())
	}
	return r.marked(r.validity())
}

func (r *run) printedName() string {
	id := wordIf(!r.Timestamp.IsZero(), r.stored.Record.ID())
	return r.marked(joinPresent(" · ", r.name, title([]*run{r}), id))
}

func (p *page) dropDeadLinks() {
	ids := map[string]bool{}
	for _, s := range p.Sections {
		ids[s.ID] = true
	}
	for _, s := range p.Sections {
		for _, b := range s.Blocks {
			for _, t := range b.Tables {
				for i := range t.Rows {
					t.Rows[i].Link = wordIf(ids[t.Rows[i].Link], t.Rows[i].Link)
				}
			}
		}
	}
}

// Contents lists the open sections, and the folded ones as one entry.
func (p *page) Contents() []section {
	entries := slices.DeleteFunc(slices.Clone(p.Sections), func(s section) bool { return s.Folded })
	if i := slices.IndexFunc(p.Sections, func(s section) bool { return s.Folded }); i >= 0 {
		entries = slices.Insert(entries, i, section{ID: "each-run", Heading: "Each run"})
	}
	return entries
}

// Opens is true of the first folded section, which has the heading of them all.
func (p *page) Opens(i int) bool { return p.Sections[i].Folded && (i == 0 || !p.Sections[i-1].Folded) }

// printStyle puts the name of its run at the top of each printed page.
func (p *page) printStyle() string {
	var out strings.Builder
	fmt.Fprintf(&out, "@page { @top-left { content: %s; } }\n", cssString(cmp.Or(p.Run, p.Title)))
	for i, s := range p.Sections {
		if s.Run != "" {
			fmt.Fprintf(&out, "#%s { page: p%d; } @page p%[2]d { @top-left { content: %s; } }\n", s.ID, i, cssString(s.Run))
		}
	}
	return out.String()
}

// cssString escapes all but letters, digits and spaces, so that no name can end the string or the style.
func cssString(text string) string {
	const mostRunes = 200
	var out strings.Builder
	for _, r := range clip(text, mostRunes) {
		if r == ' ' || unicode.IsLetter(r) || unicode.IsDigit(r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, `\%x `, r)
		}
	}
	return `"` + out.String() + `"`
}

// outdatedBy reports a later night of the same gate. Only the last one's verdict leads the page; the ranking marks those that failed.
func (r *run) outdatedBy(later *run) bool {
	series := func(r *run) string {
		if r.Gate == nil || r.Gate.Baseline == "" && r.Gate.Result != results.NoBaseline {
			return ""
		}
		labels := r.Labels()
		return fmt.Sprintln(labels["model"], labels["name"], labels["variant"], labels["gpu"], labels["branch"], r.GPUCounts, r.Environment.WorkloadHash)
	}
	return series(r) != "" && series(r) == series(later) && r.Timestamp.Before(later.Timestamp)
}

func (p *page) addVerdict(r *run, among bool) {
	if r.Gate == nil {
		return
	}
	v, about := verdict{r.Gate}, wordIf(among, " ["+r.name+"]")
	p.Verdicts = append(p.Verdicts, verdictOnPage{v.word(), v.sentence() + about})
	for _, warning := range v.Warnings {
		p.Warnings = append(p.Warnings, clean(warning)+about)
	}
}

func (p *page) render() ([]byte, error) {
	layout, err := pageTemplate()
	if err != nil {
		return nil, err
	}
	// The policy lets this one script run, and nothing load.
	digest := sha256.Sum256([]byte(pageScript))
	var out bytes.Buffer
	err = layout.Execute(&out, map[string]any{
		"Page": p, "Style": template.CSS(pageStyle + p.printStyle()), "Script": template.JS(pageScript),
		"ScriptDigest": base64.StdEncoding.EncodeToString(digest[:]),
	})
	return out.Bytes(), err
}
