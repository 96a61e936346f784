package results

import (
	"fmt"
	"maps"
	"math"
)

// Form says whether a reply was the tool call or the JSON that its request asked for. It is empty if it asked for neither.
type Form string

// The forms. A reply has that of its first call or choice that is not valid.
const (
	ValidCall      Form = "valid_call"
	UnwantedCall   Form = "unwanted_call"   // a tool that was not declared or not the chosen one, or several calls where one was allowed
	MalformedCall  Form = "malformed_call"  // the arguments are not a JSON object
	MismatchedCall Form = "mismatched_call" // the arguments do not fit the tool's schema
	CutCall        Form = "cut_call"        // the token limit came inside a call
	MissingCall    Form = "missing_call"    // no call, where one was required
	CutBeforeCall  Form = "cut_before_call" // the token limit came before the call that was required
	NoCall         Form = "no_call"         // text, where the model was free to choose
	CutText        Form = "cut_text"        // the same, up to the token limit
	ValidJSON      Form = "valid_json"
	MalformedJSON  Form = "malformed_json"  // the text is not JSON
	MismatchedJSON Form = "mismatched_json" // it does not fit the schema
	CutJSON        Form = "cut_json"        // the token limit came before its end
)

// Output is what the model wrote for one choice.
type Output struct {
	Text      string     `json:"text"`
	Reasoning string     `json:"reasoning,omitempty"`
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
	// AtLimit says that it used all the tokens that it was allowed.
	AtLimit bool `json:"at_limit,omitempty"`
}

// Size counts the bytes of all its texts.
func (o Output) Size() int {
	size := len(o.Text) + len(o.Reasoning)
	for _, call := range o.ToolCalls {
		size += len(call.Name) + len(call.Arguments)
	}
	return size
}

// ToolCall is one call, with its streamed fragments joined.
type ToolCall struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

var (
	madeCalls = []Form{ValidCall, UnwantedCall, MalformedCall, MismatchedCall, CutCall}
	// dueCalls were calls or had to be. Text that the model was free to choose is neither valid nor invalid.
	dueCalls    = append([]Form{MissingCall, CutBeforeCall}, madeCalls...)
	toolReplies = append([]Form{NoCall, CutText}, dueCalls...)
	jsonReplies = []Form{ValidJSON, MalformedJSON, MismatchedJSON, CutJSON}
	cutReplies  = []Form{CutCall, CutBeforeCall, CutText, CutJSON}
)

// formCounts counts a point's measured successes by their form.
type formCounts map[Form]int

func (f *formCounts) add(form Form) {
	if form == "" {
		return
	}
	if *f == nil {
		*f = formCounts{}
	}
	(*f)[form]++
}

func (p *Point) withForm(forms ...Form) (count float64) {
	for _, form := range forms {
		count += float64(p.Forms[form])
	}
	return count
}

func (p *Point) judgedForms() float64 { return p.withForm(toolReplies...) + p.withForm(jsonReplies...) }

// A formShare counts some of a point's replies, and those that they are a share of.
type formShare func(*Point) (part, whole float64)

func validCalls(p *Point) (part, whole float64) {
	return p.withForm(ValidCall), p.withForm(dueCalls...)
}
func validJSON(p *Point) (part, whole float64) {
	return p.withForm(ValidJSON), p.withForm(jsonReplies...)
}
func atLimit(p *Point) (part, whole float64) { return p.withForm(cutReplies...), p.judgedForms() }

func called(p *Point) (part, whole float64) {
	return p.withForm(madeCalls...), onlyIf(p.withForm(toolReplies...) > 0, p.judgedForms())
}

func (s formShare) of(p *Point) *float64 { return ratio(s(p)) }

// describe gives each share Agresti and Coull's standard error, which is not zero where all replies agree.
func (f *formCounts) describe(p *Point) {
	p.Forms = maps.Clone(*f)
	for name, share := range map[Figure]formShare{"valid_call_rate": validCalls, "valid_json_rate": validJSON, "call_rate": called} {
		if part, whole := share(p); whole > 0 {
			middle := (part + 2) / (whole + 4)
			p.StdErr[name] = math.Sqrt(middle * (1 - middle) / (whole + 4))
		}
	}
}

var cutForms = check{
	code: "cut_replies",
	find: func(r *Record) []Warning {
		cut, judged := 0.0, 0.0
		for _, p := range r.Points() {
			cut, judged = cut+p.withForm(CutCall, CutBeforeCall, CutJSON), judged+p.judgedForms()
		}
		return warningIf(cut > 0, values{"cut": cut, "judged": judged})
	},
	word: func(r *Record, w Warning) string {
		return fmt.Sprintf("%.0f of %.0f replies reached the token limit before their tool call or JSON was whole, and count as not valid", w.Values["cut"], w.Values["judged"]) +
			r.setting(". Raise --output-tokens (max_output_tokens).", ".")
	},
}
