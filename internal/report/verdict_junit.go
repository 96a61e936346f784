package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/servebench/servebench/results"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitFile struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Time  int         `xml:"time,attr"`
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class string `xml:"classname,attr"`
	Name  string `xml:"name,attr"`
	// Time is required by JUnit's schema. It is 0, since a case only judges what was measured before.
	Time    int           `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// VerdictJUnit writes a test suite for each verdict, with a case for the verdict itself and
// one for each requirement and gated change. treatAs is what the user makes of an undecided one.
// As results.Fail it is a failure. Otherwise an inconclusive case is an error, or skipped as
// results.Pass, and one with no baseline is skipped, or passes as results.Pass.
func VerdictJUnit(w io.Writer, treatAs results.Result, verdicts ...results.Verdict) error {
	var suites []junitSuite
	for i := range verdicts {
		v := verdict{&verdicts[i]}
		suite := junitSuite{Name: v.marked(joinPresent(": ", "servebench", v.subject()))}
		// CI systems follow a case by its class and name, and a run's id changes with every run.
		class := "servebench"
		if len(verdicts) > 1 {
			class += fmt.Sprintf(".run%d", i+1)
		}
		suite.Cases = v.junitCases(v.marked(class), treatAs)
		suites = append(suites, suite)
	}
	return writeJUnit(w, suites)
}

func writeJUnit(w io.Writer, suites []junitSuite) error {
	file := junitFile{Suites: suites}
	for i := range suites {
		for _, c := range suites[i].Cases {
			suites[i].count(c)
			file.count(c)
		}
	}
	text, err := xml.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

func newJUnitCase(class, name string, result, treatAs results.Result, detail string) junitCase {
	c := junitCase{Class: class, Name: clean(name)}
	switch problem := (&junitProblem{Message: detail, Text: detail}); {
	case result == results.Pass || result == results.NoBaseline && treatAs == results.Pass:
		c.Output = detail
	case result != results.Inconclusive && result != results.NoBaseline || treatAs == results.Fail:
		c.Failure = problem
	case result == results.NoBaseline || treatAs == results.Pass:
		c.Skipped = problem
	default:
		c.Error = problem
	}
	return c
}

func (v verdict) junitCases(class string, treatAs results.Result) (cases []junitCase) {
	add := func(name string, result results.Result, detail string) {
		cases = append(cases, newJUnitCase(class, name, result, treatAs, detail))
	}
	add("verdict", v.Result, v.sentence())
	for _, warning := range v.Warnings {
		cases[0].Output = joinPresent("\n", cases[0].Output, "warning: "+clean(warning))
	}
	if v.Calibration != nil {
		return cases // its changes are noise, and no finding
	}
	lead := func(result results.Result) string { return v.marked(strings.ToUpper(clean(string(result)))) + ": " }
	for _, r := range v.Requirements {
		add(r.Text, r.Result, lead(r.Result)+clean(r.Detail))
	}
	for _, c := range v.Changes {
		if c.Result != "" {
			baseline, candidate := sides(c)
			detail := fmt.Sprintf("%s against %s, a change of %s", candidate, baseline, shift(c))
			if c.Interval != nil {
				detail += " (90% interval " + interval(c) + ")"
			}
			add(joinPresent(" at ", c.Figure, c.At), c.Result, lead(c.Result)+clean(joinPresent("; ", detail, c.Reason)))
		}
	}
	return cases
}

func (n *junitCounts) count(c junitCase) {
	switch n.Tests++; {
	case c.Failure != nil:
		n.Failures++
	case c.Error != nil:
		n.Errors++
	case c.Skipped != nil:
		n.Skipped++
	}
}
