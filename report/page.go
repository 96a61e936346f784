package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"sync"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
)

// The template is parsed on first use, so that commands which make no report do not pay for it.
var pageTemplate = sync.OnceValues(func() (*template.Template, error) {
	return template.New(pageFile).Parse(pageSource)
})

// mostLeadAnswers is how many runs' sentences the top of the page holds.
const mostLeadAnswers = 5

type page struct {
	Title      string
	Style      template.CSS
	Simulated  bool
	Answers    []string
	Details    string
	Verdicts   []verdictOnPage
	Problems   []string
	Gate       []*table
	Warnings   []string
	Comparison *table
	Charts     []figureOnPage
	Sections   []section
}

type verdictOnPage struct{ Result, Sentence string }

type figureOnPage struct {
	Description string
	SVG         template.HTML
}

// section holds one run's tables. It has a heading and an answer only among several.
type section struct {
	Heading, Answer, Details string
	Tables                   []*table
}

func renderPage(runs []*run, charts []*chart) ([]byte, error) {
	p := page{
		Title:     markedAll(runs, title(runs)),
		Style:     template.CSS(pageStyle),
		Simulated: slices.ContainsFunc(runs, func(r *run) bool { return r.Simulated }),
		Answers:   leadAnswers(runs),
		Problems:  attributed(runs, (*run).problemSentences),
		Warnings:  append(caveats(runs), attributed(runs, (*run).warnings)...),
	}
	if len(runs) > 1 {
		p.Comparison = comparisonTable(runs)
	} else {
		p.Details = runs[0].details()
	}
	for _, c := range charts {
		svg, err := c.svg()
		if err != nil {
			return nil, err
		}
		p.Charts = append(p.Charts, figureOnPage{Description: c.title + ". The tables below hold the figures.", SVG: svg})
	}
	for _, r := range runs {
		s := section{Tables: withRows(append(r.pointTables(), r.errorsTable(), r.stressTable(), r.stagesTable(), r.setupTable(), r.environmentTable())...)}
		if v := (verdict{r.Gate}); r.Gate != nil && len(runs) == 1 {
			p.Verdicts, p.Gate = []verdictOnPage{{v.word(), v.sentence()}}, v.tables()
			for _, warning := range v.Warnings {
				p.Warnings = append(p.Warnings, clean(warning))
			}
		} else if r.Gate != nil {
			p.Verdicts, s.Tables = append(p.Verdicts, verdictOnPage{v.word(), v.sentence() + " [" + r.label + "]"}), append(v.tables(), s.Tables...)
		}
		if len(runs) > 1 {
			s.Heading, s.Answer, s.Details = r.label, r.answer(), r.details()
		}
		p.Sections = append(p.Sections, s)
	}

	layout, err := pageTemplate()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = layout.Execute(&out, p)
	return out.Bytes(), err
}

func leadAnswers(runs []*run) []string {
	if len(runs) > mostLeadAnswers {
		answered := 0
		for _, r := range runs {
			if r.rate() != dash {
				answered++
			}
		}
		return []string{markedAll(runs, fmt.Sprintf("%d of %d runs have a throughput within their limits; the table below compares them.", answered, len(runs)))}
	}
	answers := make([]string, len(runs))
	for i, r := range runs {
		answers[i] = r.answer()
	}
	// Repeats of one set-up have the same subject, so only their labels tell them apart.
	setups := map[string]bool{}
	for _, r := range runs {
		setups[r.marked(r.subject()+r.where())] = true
	}
	if len(setups) < len(runs) {
		for i, r := range runs {
			answers[i] = r.label + ": " + answers[i]
		}
	}
	return answers
}

func (r *run) warnings() []string {
	sentences := make([]string, len(r.Warnings))
	for i, warning := range r.Warnings {
		sentences[i] = r.marked(clean(warning))
	}
	return sentences
}

// attributed lists each sentence once. Among several runs, it names those that the sentence is about.
func attributed(runs []*run, sentencesOf func(*run) []string) []string {
	var sentences []string
	labels := map[string][]string{}
	for _, r := range runs {
		for _, s := range sentencesOf(r) {
			if labels[s] == nil {
				sentences = append(sentences, s)
			}
			if !slices.Contains(labels[s], r.label) {
				labels[s] = append(labels[s], r.label)
			}
		}
	}
	if len(runs) == 1 {
		return sentences
	}
	for i, s := range sentences {
		if len(labels[s]) == len(runs) {
			sentences[i] += " [every run]"
		} else {
			sentences[i] += " [" + strings.Join(labels[s], "; ") + "]"
		}
	}
	return sentences
}
