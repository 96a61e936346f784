package report

import (
	"cmp"
	"slices"
)

// pageSections make what follows the page's header, in this order. Sections with nothing to show are left out.
var pageSections = []func(*material) []section{
	variantSections,
	twinSection,
	ifCrowd(false, rankingSection),
	ifCrowd(false, planSection),
	gateSection,
	diagnosisSection,
	chartSection,
	runSections,
	ifCrowd(true, rankingSection),
	ifCrowd(true, planSection),
}

// material is what the sections are made from.
type material struct {
	Options
	runs  []*run
	drawn drawings
	// err is the first failure to draw a chart.
	err error
}

// section is a part of the page, with an entry in its contents.
type section struct {
	// ID is the target of links. Without one, the section gets its place in the page.
	ID, Heading string
	// Folded sections open on a click, and have no entry in the contents.
	Folded bool
	// Quiet leaves the heading to the contents and to screen readers, where the captions say enough.
	Quiet bool
	// Run names the run on each printed page of the section, if it is about one of several.
	Run        string
	Paragraphs []string
	Diagnoses  []diagnosisOnPage
	// Legend serves all the section's charts, and stays in sight beside them.
	Legend []keyOnPage
	Blocks []block
	// WantedRate is the rate for which the section's tables plan, if they do.
	WantedRate string
	Recipe     *recipe
}

// block is charts side by side, then tables.
type block struct {
	Figures []figureOnPage
	Tables  []*table
}

func (s section) empty() bool {
	return len(s.Paragraphs)+len(s.Diagnoses) == 0 && s.Recipe == nil &&
		!slices.ContainsFunc(s.Blocks, func(b block) bool { return len(b.Figures)+len(b.Tables) > 0 })
}

// figures draws charts that are about the runs.
func (m *material) figures(charts []*chart, runs ...*run) []figureOnPage {
	figures, err := figuresOnPage(charts, runs...)
	m.err = cmp.Or(m.err, err)
	return figures
}

// own puts some of a run's own charts with their tables.
func (m *material) own(r *run, tables []*table, files ...string) block {
	wanted := slices.DeleteFunc(slices.Clone(m.drawn.own[r]), func(c *chart) bool { return !slices.Contains(files, c.file) })
	return block{Figures: m.figures(wanted, r), Tables: withRows(tables...)}
}

func rankingSection(m *material) []section {
	if len(m.runs) == 1 {
		return nil
	}
	return []section{{ID: "ranking", Heading: "Ranking", Quiet: true, Blocks: []block{{Tables: append(leaderboards(m.runs), withRows(leftOutTable(m.runs))...)}}}}
}

func gateSection(m *material) []section {
	if len(m.runs) > 1 {
		return nil
	}
	return []section{{ID: "gate", Heading: "Gate", Blocks: []block{m.gate(m.runs[0])}}}
}

func (m *material) gate(r *run) block {
	if r.Gate == nil {
		return block{}
	}
	return m.own(r, verdict{r.Gate}.tables(), "gate")
}

func diagnosisSection(m *material) []section {
	return []section{{ID: "scaling", Heading: "Why it stops scaling", Diagnoses: diagnosesOnPage(inDetail(m.runs))}}
}

func hasOwnSection(c *chart) bool { return isOfVariants(c) || isTwinFile(c.file) }

func chartSection(m *material) []section {
	s := section{ID: "charts", Heading: "Charts", Quiet: true, Blocks: []block{{Figures: m.figures(slices.DeleteFunc(slices.Clone(m.drawn.shared), hasOwnSection), m.runs...)}}}
	if len(m.runs) == 1 {
		first := &s.Blocks[0]
		first.Figures = append(first.Figures, m.own(m.runs[0], nil, m.runs[0].leadingCharts()...).Figures...)
		return []section{s}
	}
	var legend chart
	for _, r := range inDetail(m.runs) {
		if slices.ContainsFunc(m.drawn.shared, r.isIn) {
			legend.addRun(r, r.label+wordIf(r.bounded(), ": a lower bound")+r.ifUnsteady(), r.pen())
		}
	}
	keys, err := legendOnPage(legend.legend)
	s.Legend, m.err = keys, cmp.Or(m.err, err)
	return []section{s}
}

func (r *run) isIn(c *chart) bool {
	return slices.ContainsFunc(c.legend, func(e legendEntry) bool { return e.tag == r.tag() })
}

// leadingCharts and laterCharts name those of the run's own charts that go before and after its points.
func (r *run) leadingCharts() []string {
	if r.HasPhases() {
		return []string{"timeline"}
	}
	return []string{"classes", "distribution"}
}

func (r *run) laterCharts() []string {
	if r.HasPhases() {
		return []string{"classes", "distribution"}
	}
	return []string{"timeline"}
}

// runSections gives one run a section for each topic, and each of several runs one folded section.
func runSections(m *material) (sections []section) {
	if len(m.runs) == 1 {
		return m.topics(m.runs[0])
	}
	for _, r := range inDetail(m.runs) {
		s := section{
			ID: r.tag(), Heading: r.heading(), Run: r.printedName(), Folded: true,
			Paragraphs: []string{r.answer(), r.support(), r.costSentence(), r.planSentence()},
			Blocks:     []block{m.gate(r), m.own(r, nil, r.leadingCharts()...)},
		}
		for _, topic := range m.topics(r) {
			s.Blocks, s.Recipe = append(s.Blocks, topic.Blocks...), topic.Recipe
		}
		sections = append(sections, s)
	}
	return sections
}

func (m *material) topics(r *run) []section {
	return []section{
		{ID: "measurements", Heading: cmp.Or(wordIf(r.Predicted, "Predicted figures"), "Measurements"), Blocks: []block{m.own(r, append(r.pointTables(), r.qualityTable())), m.own(r, nil, r.laterCharts()...)}},
		{ID: "checks", Heading: "Checks", Blocks: []block{m.own(r, []*table{r.errorsTable(), r.stressTable(), r.stagesTable()}, "stress", "stages")}},
		{ID: "setup", Heading: "Set-up", Quiet: true, Blocks: []block{m.own(r, []*table{r.setupTable(), r.environmentTable()})}, Recipe: r.recipe()},
	}
}
