package tune

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/servebench/servebench/internal/gate"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// conclude words what is known so far, and writes the winner's files. why says what kept the tuning from finishing, if anything did.
func (t trier) conclude(s *search, why string) error {
	tuning := t.tuning
	tuning.Finished, tuning.Warnings, tuning.Effects = why == "", nil, nil
	tuning.Best = results.Winner{Choice: t.choice(startingPoint), Trial: 1}
	if len(tuning.Trials) == 0 {
		tuning.Summary = "Nothing was measured: " + why + "."
		return nil
	}
	if tuning.Improved {
		tuning.Best.Trial = tuning.Confirmation().Trial
	}
	best := tuning.Trials[tuning.Best.Trial-1]
	tuning.Best.Choice, tuning.Summary = best.Choice, summaryOf(tuning, why)
	if why == "" {
		tuning.Summary += s.leftUntried()
	}
	for _, e := range s.effects(evidenceOf(tuning), tuning.Trials[s.leader(tuning.Trials)].Candidate) {
		const deviations = 2.5 // the worst and the best were picked from several
		of := t.settings[e.axis]
		found := results.Effect{Setting: of.Name, Worst: of.publicAt(e.worst), Best: of.publicAt(e.best), Gain: math.Expm1(e.gain)}
		found.Range = [2]float64{math.Expm1(e.gain - deviations*e.deviation), math.Expm1(e.gain + deviations*e.deviation)}
		found.Mattered = found.Range[0] > 0 && found.Gain >= gate.DefaultRules().FailAt
		tuning.Effects = append(tuning.Effects, found)
	}
	return t.describeWinner(best)
}

// leftUntried says what a finished search has not seen.
func (s *search) leftUntried() (sentences string) {
	if s.hurried {
		sentences = " The time allowed no more trials; --resume adds some."
	}
	if unmeasured := slices.DeleteFunc(slices.Clone(s.Trials), func(t results.Trial) bool { return !t.Unmeasured }); len(unmeasured) > 0 {
		sentences += fmt.Sprintf(" %d of the %d trials could not be measured", len(unmeasured), len(s.Trials))
		if len(s.Confirmations) == 0 {
			sentences += "; --resume tries again"
		}
		sentences += "."
	}
	return sentences
}

// evidenceOf puts the rounds in place of a leader's own trial, which luck chose. One that broke in them shows nothing.
func evidenceOf(tuning *results.Tuning) []results.Trial {
	evidence := slices.Clone(tuning.Trials)
	for _, c := range tuning.Confirmations {
		if len(c.Candidate) > 0 {
			evidence[c.Trial-1].Value = nil
		}
		if evidence = append(evidence, c.Baseline...); c.Broke == "" {
			evidence = append(evidence, c.Candidate...)
		}
	}
	return evidence
}

func summaryOf(tuning *results.Tuning, why string) string {
	c := tuning.Confirmation()
	var gain, bound string
	if tuning.Gain != nil {
		gain = fmt.Sprintf("%+.1f%% in %s (95%% interval: %+.1f%% to %+.1f%%), over %d alternating rounds",
			100**tuning.Gain, tuning.Unit, 100*tuning.GainInterval[0], 100*tuning.GainInterval[1], len(c.Candidate))
	}
	if tuning.UpToLoad > 0 {
		bound = fmt.Sprintf(" up to a load of %g, which did not take it to the limits", tuning.UpToLoad)
	}
	switch {
	case tuning.Improved && c.GainAtLeast != nil:
		return fmt.Sprintf("Trial %d is better than the starting point, which did not always keep the limits: at least %+.1f%% in %s, over %d alternating rounds.",
			c.Trial, 100**c.GainAtLeast, tuning.Unit, len(c.Candidate))
	case tuning.Improved && gain == "":
		return fmt.Sprintf("Trial %d keeps the limits, which the starting point does at no load, over %d alternating rounds.", c.Trial, len(c.Candidate))
	case tuning.Improved:
		return fmt.Sprintf("Trial %d is better than the starting point%s: %s.", c.Trial, bound, gain)
	case why != "":
		return fmt.Sprintf("Nothing better is confirmed yet: %s. Go on with --resume.", why)
	case c != nil && c.Broke != "":
		return fmt.Sprintf("Nothing better was found. Trial %d led, but lost in its confirmation: %s.", c.Trial, strings.TrimSuffix(c.Broke, "."))
	case gain != "":
		return fmt.Sprintf("Nothing better was found. Trial %d led, but was not confirmed: %s.", c.Trial, gain)
	case tuning.Starts == 1:
		return "Nothing better was found, since every other candidate was dropped."
	}
	return "Nothing better was found: no other trial beat the starting point and kept every requirement."
}

// describeWinner writes the scenario as the user would run it, without what the tuning added.
func (t trier) describeWinner(best results.Trial) error {
	cell, err := t.cell(best.Candidate)
	if err != nil {
		return err
	}
	var shown []string
	for _, values := range []map[string]*string{best.Set, best.Args} {
		for value := range maps.Values(values) {
			shown = append(shown, *cmp.Or(value, new("")))
		}
	}
	text, err := cell.MarshalShowing(shown...)
	if err != nil {
		return err
	}
	winner := &t.tuning.Best
	winner.Scenario = filepath.Join(t.dir, winnerFile)
	if err := writeFile(t.dir, winnerFile, text); err != nil {
		return err
	}
	run, err := results.Open(filepath.Join(t.dir, best.Run))
	if err != nil {
		return err
	}
	t.warn(best, cell, &run.Record, shown)
	if winner.Command = run.Record.Environment.ServerCommand; winner.Command == nil {
		return nil
	}
	// The run has hidden the words that it did not know.
	words := scenarios.TunedWords(best.Args)
	if from := len(winner.Command) - len(words); from >= 0 && slices.Equal(winner.Command[from:], new(secret.Finder).Arguments(words)) {
		copy(winner.Command[from:], words)
	}
	return writeFile(t.dir, commandFile, []byte(shellLine(cell, winner.Command, shown)))
}

func shellLine(cell *scenarios.Scenario, command, shown []string) (line string) {
	deploy := cell.Deploy
	if deploy.WorkDir != "" && (deploy.WorkDir != cell.Dir() || plan.Outline(cell).Target.OnThisMachine) {
		line = "cd " + shellescape.Quote(deploy.WorkDir) + " && "
	}
	if len(deploy.Env) > 0 {
		line += "env "
	}
	for _, name := range slices.Sorted(maps.Keys(deploy.Env)) {
		value := deploy.Env[name]
		if !slices.Contains(shown, value) {
			value = new(secret.Finder).Named(name, value)
		}
		line += shellescape.Quote(name+"=") + shellValue(value) + " "
	}
	return line + shellescape.QuoteCommand(command) + "\n"
}

// shellValue leaves each ${NAME} for the shell to fill in.
func shellValue(value string) (word string) {
	marked, _ := secret.Expand(value, func(name string) string { return "\x00" + name + "\x00" }) // it has run
	for i, part := range strings.Split(marked, "\x00") {
		if i%2 == 1 {
			word += `"${` + part + `}"`
		} else if part != "" {
			word += shellescape.Quote(part)
		}
	}
	return word
}

func (t trier) warn(best results.Trial, cell *scenarios.Scenario, record *results.Record, shown []string) {
	tuning, start := t.tuning, t.tuning.Trials[0]
	add := func(applies bool, format string, args ...any) {
		if applies {
			tuning.Warnings = append(tuning.Warnings, fmt.Sprintf(format, args...))
		}
	}
	lossy := t.lossyChanges(best.Candidate)
	add(len(lossy) > 0 && !slices.ContainsFunc(t.requirements(cell, true), isFidelity),
		"The winner changes %s, and its replies were not checked. Add %s to tune.require.", strings.Join(lossy, " and "), defaultFidelity)
	if first, err := t.startingRun(); err == nil {
		add(first.Environment.WorkloadHash != record.Environment.WorkloadHash, "The winner is sent other requests than the starting point, so some of its gain may be less work.")
		if point := first.Faulty(); point != nil {
			add(true, "The starting point fails at %s (%s), so no candidate lost for failing from that load on.", point.Label(), point.InvalidReason)
		}
	}
	add(best.AtLeast || start.AtLeast, "The limits were not reached at any valid load, and a higher one may rank the candidates otherwise. Raise sweep.max_batch_size or the listed loads, or tighten the limits.")
	add(start.Lost != "", "The starting point would lose: %s.", strings.TrimSuffix(start.Lost, "."))
	var hidden []string
	for _, value := range cell.Hidden() {
		if !slices.Contains(shown, value.Text) && !slices.Contains(hidden, value.Key) {
			hidden = append(hidden, value.Key)
		}
	}
	add(len(hidden) > 0, "%s has %s in place of what may be a secret. Fill in %s before you run it.", winnerFile, secret.Redacted, strings.Join(hidden, " and "))
}
