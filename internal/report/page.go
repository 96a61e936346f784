package report

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"slices"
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
	Origin    string
	Notices   []string
	Choice    string
	Answers   []string
	Tiles     []tile
	Details   string
	Verdicts  []verdictOnPage
	Problems  []string
	Warnings  []string
	Diagnoses []diagnosisOnPage
	// Leaderboard counts GPUs for WantedRate, if that is set.
	Leaderboard *table
	WantedRate  string
	// Runs is the one legend of a crowd's charts.
	Runs     []keyOnPage
	Blocks   []block
	Sections []section
}

type verdictOnPage struct{ Result, Sentence string }

// block is charts side by side, then tables.
type block struct {
	Figures []figureOnPage
	Tables  []*table
}

// section holds what is about one run. It has a heading and an answer only among several.
type section struct {
	Heading, Answer, Details string
	Blocks                   []block
	Recipe                   *recipe
}

func (o Options) renderPage(runs []*run, drawn drawings) ([]byte, error) {
	p := page{
		Title: markedAll(runs, title(runs)), Origin: originOf(runs).words(), Notices: originOf(runs).notices(),
		Answers:   leadAnswers(runs),
		Problems:  attributed(runs, (*run).problemSentences),
		Warnings:  slices.Concat(caveats(runs), attributed(runs, (*run).warnings), drawn.warnings()),
		Diagnoses: diagnosesOnPage(runs),
	}
	shared, err := figuresOnPage(drawn.shared, runs...)
	if err != nil {
		return nil, err
	}
	if len(runs) == 1 {
		p.Tiles = runs[0].tiles(o.WantedRate)
	} else if err := p.compare(runs, cmp.Or(o.WantedRate, usualWantedRate)); err != nil {
		return nil, err
	}
	for _, r := range runs {
		gate, own, err := r.blocks(drawn.own[r])
		if err != nil {
			return nil, err
		}
		s := section{Blocks: own, Recipe: r.recipe()}
		details := joinPresent(" ", r.details(), r.validity(), r.costSentence(o.WantedRate))
		if len(runs) == 1 {
			p.Details, shared = details, append(shared, s.Blocks[0].Figures...)
			p.Blocks, s.Blocks[0].Figures = append(p.Blocks, gate), nil
		} else {
			s.Heading, s.Answer, s.Details = r.label, r.answer(), details
			s.Blocks = slices.Insert(s.Blocks, 0, gate)
		}
		p.addVerdict(r, len(runs) > 1)
		p.Sections = append(p.Sections, s)
	}
	p.Blocks = append(p.Blocks, block{Figures: shared})
	return p.render()
}

func (p *page) compare(runs []*run, wantedRate float64) (err error) {
	p.Choice, p.Leaderboard = choice(runs), leaderboard(runs, wantedRate)
	if slices.ContainsFunc(p.Leaderboard.Columns, func(c column) bool { return c.CountsGPUs }) {
		p.WantedRate = exact(wantedRate)
	}
	if len(runs) > mostDetailedRuns {
		var legend chart
		for _, r := range slices.DeleteFunc(slices.Clone(runs), (*run).HasPhases) {
			legend.addRun(r, r.label, runPen(r.index))
		}
		p.Runs, err = legendOnPage(legend.legend)
	}
	return err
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

// blocks puts each of the run's own charts with its tables.
func (r *run) blocks(charts []*chart) (gate block, rest []block, err error) {
	with := func(tables []*table, files ...string) block {
		wanted := slices.DeleteFunc(slices.Clone(charts), func(c *chart) bool { return !slices.Contains(files, c.file) })
		figures, drawErr := figuresOnPage(wanted, r)
		err = cmp.Or(err, drawErr)
		return block{Figures: figures, Tables: withRows(tables...)}
	}
	if r.Gate != nil {
		gate = with(verdict{r.Gate}.tables(), "gate")
	}
	first, second := []string{"classes", "distribution"}, []string{"timeline"}
	if r.HasPhases() {
		first, second = second, first
	}
	rest = []block{
		with(append(r.pointTables(), r.qualityTable()), first...),
		with(nil, second...),
		with([]*table{r.stressTable(), r.stagesTable(), r.errorsTable(), r.setupTable(), r.environmentTable()}, "stress", "stages"),
	}
	return gate, rest, err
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
