package report

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"slices"
	"strconv"
	"sync"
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
	Title string
	// Origin marks the whole page, and Notices explain the mark.
	Origin   string
	Notices  []string
	Choice   string
	Answers  []string
	Tiles    []tile
	Details  string
	Verdicts []verdictOnPage
	Problems []string
	Warnings []string
	Sections []section
}

type verdictOnPage struct{ Result, Sentence string }

func (o Options) renderPage(runs []*run, drawn drawings) ([]byte, error) {
	p := page{
		Title: markedAll(runs, title(runs)), Origin: originOf(runs).words(), Notices: originOf(runs).notices(),
		Choice: choice(runs), Answers: leadAnswers(runs),
		Problems: attributed(runs, (*run).problemSentences),
		Warnings: slices.Concat(caveats(runs), attributed(runs, (*run).warnings), drawn.warnings()),
	}
	if r := runs[0]; len(runs) == 1 {
		p.Tiles, p.Details = r.tiles(o.WantedRate), joinPresent(" ", r.details(), r.validity(), r.costSentence(o.WantedRate))
	}
	for _, r := range runs {
		p.addVerdict(r, len(runs) > 1)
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
	return p.render()
}

func (p *page) addVerdict(r *run, among bool) {
	if r.Gate == nil {
		return
	}
	v, about := verdict{r.Gate}, wordIf(among, " ["+r.label+"]")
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
		"Page": p, "Style": template.CSS(pageStyle), "Script": template.JS(pageScript),
		"ScriptDigest": base64.StdEncoding.EncodeToString(digest[:]),
	})
	return out.Bytes(), err
}
