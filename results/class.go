package results

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

// Class describes one kind of request in a mix.
type Class struct {
	Name string `json:"name"`
	// Weight is its share of the arrivals. A conversation is one arrival.
	Weight float64 `json:"weight"`
	// Model is empty for the run's own.
	Model           string   `json:"model,omitempty"`
	MaxInputTokens  int      `json:"max_input_tokens"`
	MaxOutputTokens int      `json:"max_output_tokens"`
	Workload        Workload `json:"workload"`
}

// Generates is false for an API whose replies have no tokens.
func (c Class) Generates() bool { return c.Workload.Inputs == 0 }

var className = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,31}$`)

// CheckClassName refuses a name that cannot begin a figure's.
func CheckClassName(name string) error {
	if !className.MatchString(name) {
		return errors.New("must be at most 32 lower-case letters, digits, _ and -, and begin with a letter, such as chat")
	}
	if slices.ContainsFunc(metrics, func(m Metric) bool { return strings.HasPrefix(string(m.Name), name+".") }) {
		return fmt.Errorf("%s already begins the names of other metrics; choose another", name)
	}
	return nil
}

// In names the figure of one class, as in chat.ttft_p95. For "" it is the figure itself.
func (f Figure) In(class string) Figure {
	if class == "" {
		return f
	}
	return Figure(class) + "." + f
}

// classMetric describes a figure that names a class. The figures of GPUs and of the engine belong to none.
func classMetric(f Figure) (m Metric, found bool) {
	class, own, _ := strings.Cut(string(f), ".")
	if own == "" || strings.Contains(own, ".") || CheckClassName(class) != nil {
		return m, false
	}
	m = Figure(own).Metric()
	read := m.ofPoint
	m.Name, m.Class, m.field = f, class, nil
	if m.Label += " (" + class + ")"; m.BenchmarkUnit != "" {
		m.BenchmarkUnit = class + "-" + m.BenchmarkUnit
	}
	m.ofPoint = func(p *Point) *float64 {
		if part := p.Class(class); part != nil {
			return read(part)
		}
		return nil
	}
	return m, m.Source == FromPoint
}

// sibling names another statistic of the same timing and class.
func (m Metric) sibling(percentile float64) Figure { return m.Timing.Figure(percentile).In(m.Class) }

// Class returns the figures of one class at the point; nil if it has no such class.
func (p *Point) Class(name string) *Point {
	if i := slices.IndexFunc(p.Classes, func(part Point) bool { return part.Name == name }); i >= 0 {
		return &p.Classes[i]
	}
	return nil
}

// Holder returns the point or class whose requests a figure rests on, and the figure's name there.
func (p *Point) Holder(name Figure) (*Point, Figure) {
	if len(p.Classes) > 0 {
		if class, own, found := strings.Cut(string(name), "."); found && p.Class(class) != nil {
			return p.Class(class), Figure(own)
		}
	}
	return p, name
}

func (p *Point) successesBehind(figure Figure) float64 {
	holder, _ := p.Holder(figure)
	return holder.successes()
}

// median is that of a figure's timing. A mix's own would lie within one class, so there it is the mean of the classes'.
func (p *Point) median(m Metric) *float64 {
	if m.Class != "" || len(p.Classes) == 0 {
		return p.Figure(m.sibling(50))
	}
	var sum, count float64
	for _, part := range p.Classes {
		if median := part.Figure(m.sibling(50)); median != nil {
			sum, count = sum+part.successes()**median, count+part.successes()
		}
	}
	return ratio(sum, count)
}

// of gives the limits on one class under its own names, or for "" those on all requests together.
func (l Limits) of(class string) Limits {
	own := Limits{}
	for figure, limit := range l {
		if figure.Metric().Class == class {
			own[figure[len(Figure("").In(class)):]] = limit
		}
	}
	return own
}

// Lacks reports a limit that the point cannot be judged by only because too few requests of a class came in its windows.
func (l Limits) Lacks(p *Point) bool {
	for figure := range l {
		holder, _ := p.Holder(figure)
		unseen := func(part Point) bool {
			return part.Requests == part.Failed && (holder == p || part.Name == holder.Name)
		}
		if p.Valid && p.Figure(figure) == nil && slices.ContainsFunc(p.Classes, unseen) {
			return true
		}
	}
	return false
}

// ShareOf is the part of all requests that a figure rests on.
func (c Criteria) ShareOf(figure Figure) float64 {
	m := figure.Metric()
	var counted, all float64
	for _, class := range c.Mix {
		requests := class.Weight * float64(max(class.Workload.Turns, 1))
		all += requests
		if class.Name == m.Class || m.Class == "" && (class.Workload.Stream || m.Timing == nil || !m.Timing.Streamed) {
			counted += requests
		}
	}
	if counted == 0 {
		return 1
	}
	return counted / all
}

// LeastRequests is that of the limits, where each counts only the requests of its own class.
func (c Criteria) LeastRequests() int {
	// A search's usual budget holds plenty of all requests for a mean, but may not of one class.
	const ofAClass = 15
	least := float64(c.Limits.LeastRequests())
	for figure := range c.Limits {
		if share := c.ShareOf(figure); share < 1 {
			least = max(least, float64(max(figure.RequestsToBound(), ofAClass))/share)
		}
	}
	return int(min(math.Ceil(least), math.MaxInt32))
}

// RequestsToSee is how many it takes to hold a few of each class that has a limit; zero if any request will do.
func (c Criteria) RequestsToSee() (requests int) {
	const few = 3
	for figure := range c.Limits {
		if share := c.ShareOf(figure); share < 1 {
			requests = max(requests, int(min(math.Ceil(few/share), math.MaxInt32)))
		}
	}
	return requests
}
