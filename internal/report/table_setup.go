package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize"

	"github.com/servebench/servebench/results"
)

// fact adds a row to a table of names and values, unless the record has no such value.
func (t *table) fact(name, value string) {
	if value != "" {
		t.add(false, name, value)
	}
}

func (r *run) setupTable() *table {
	t := r.newTable("Set-up")
	t.fact("Run", r.SubmissionID)
	if !r.Timestamp.IsZero() {
		t.fact("Run id", r.stored.Record.ID())
		t.fact("Started", r.Timestamp.UTC().Format("2006-01-02 15:04:05 UTC"))
	}
	t.fact("Commit", r.Environment.Commit)
	t.fact("Branch", joinPresent(", ", r.Environment.Branch, wordIf(r.Environment.PullRequest, "in a pull request")))
	t.fact("Tags", results.LabelText(r.Tags))
	if !r.Predicted {
		t.fact("Outcome", strings.ReplaceAll(string(r.Outcome), "_", " "))
		t.fact("Deployment", string(r.Status))
	}
	for _, change := range r.StatusHistory {
		t.fact("Became "+string(change.Status), joinPresent(": ", change.At.UTC().Format("2006-01-02 15:04:05 UTC"), change.Cause))
	}
	if from := r.Imported; from != nil {
		t.fact("Imported from", joinPresent(", ", from.File, joinPresent(" ", from.Tool, from.Version)))
	}
	t.fact("Scenario", r.Setup.Scenario)
	t.fact("Variant", r.Setup.Variant)
	t.fact("Model", joinPresent(", ", r.ModelRepo, r.ModelSize, r.ModelArchitecture))
	t.fact("Revision", r.ModelRevision)
	t.fact("Quantization", r.Setup.Quantization)
	for _, card := range slices.Sorted(maps.Keys(r.GPUCounts)) {
		t.fact("GPU", fmt.Sprintf("%d × %s", r.GPUCounts[card], card))
	}
	if known(r.Setup.HourlyPrice) {
		t.fact("Hourly price of a card", exact(*r.Setup.HourlyPrice))
	}
	if known(r.hourlyCost) && (r.Setup.HourlyPrice == nil || r.cards() > 1) {
		t.fact("Hourly price of the deployment", significant(*r.hourlyCost, 12))
	}
	t.fact("Target", r.Setup.Target)
	t.fact("Simulated seconds in a real one", wordIf(r.Setup.SimSpeed > 0, exact(r.Setup.SimSpeed)))
	t.fact("Engine", r.Setup.Engine)
	t.fact("URL", r.Setup.URL)
	t.fact("Replicas", positive(r.Setup.Replicas))
	if len(r.Points()) > 0 {
		t.fact("Load", r.loadKind())
		t.fact("Phases", r.Load["sweep.phases"])
		t.fact("Limits", r.limitList())
		t.fact("Requests sent for the points, with warm-up", positive(r.sent()))
	}
	t.fact("Prompts", r.Workload.Source)
	if len(r.Mix) > 0 {
		r.describeClasses(t)
	} else {
		r.describeRequests(t)
	}
	if r.Workload.Inputs > 0 {
		return t
	}
	t.fact("Replies to a request", positive(r.BestOf))
	t.fact("Reward model", r.RewardModel)
	t.fact("Sampling", r.sampling())
	t.fact("Tokens counted from", r.tokenSources())
	return t
}

// describeRequests is for a run with one kind of request.
func (r *run) describeRequests(t *table) {
	w := r.Workload
	t.fact("Recorded agent sessions", positive(w.Sessions))
	t.fact("Speed of the replay", r.Load["workload.trace_speed"])
	t.fact("Longest pause, as recorded", r.Load["workload.trace_max_idle"])
	t.fact("Scale of the trace's lengths", r.Load["workload.trace_scale"])
	t.fact("Distribution of lengths", r.Load["workload.lengths"])
	t.fact("Shared prefixes", r.Load["workload.prefixes"])
	t.fact("Shared prefix, tokens", positive(w.SharedPrefix))
	if w.InputSpread > 0 || w.OutputSpread > 0 {
		t.fact("Spread of lengths", "input "+exact(w.InputSpread)+", output "+exact(w.OutputSpread))
	}
	if w.Turns > 1 {
		t.fact("Conversations", plural(w.Turns, "turn")+", "+exact(w.ThinkTime)+" s of think time")
	}
	if w.API != "" && !r.Predicted {
		t.fact("API", w.API+", "+wordIf(!w.Stream, "not ")+"streamed")
		t.fact("Seed", strconv.FormatInt(w.Seed, 10))
	}
	t.fact(r.length("Input", r.MaxInputTokens, w.InputSpread))
	if w.Inputs > 0 {
		t.fact("Inputs in a request", positive(w.Inputs))
		return
	}
	name, tokens := r.length("Output", r.MaxOutputTokens, w.OutputSpread)
	t.fact(name, joinPresent(", ", tokens, w.Output))
}

// length is a fact about a setting of tokens, which is a limit only where neither a file nor a spread sets the lengths.
func (r *run) length(side string, tokens int, spread float64) (name, value string) {
	switch {
	case r.Workload.SyntheticText || r.Load["workload.trace"] != "":
		return side + " tokens", "as in the file"
	case spread > 0 || r.Predicted:
		return side + " tokens, on average", positive(tokens)
	}
	return side + " tokens, at most", positive(tokens)
}

func (r *run) environmentTable() *table {
	env, client := r.Environment, r.Environment.Client
	var cores, memory string
	if client.Cores > 0 {
		cores = plural(client.Cores, "core")
	}
	if client.MemoryBytes > 0 {
		memory = humanize.IBytes(uint64(client.MemoryBytes))
	}
	t := r.newTable("Environment")
	t.fact("bench", env.BenchVersion)
	t.fact("Go", env.GoVersion)
	t.fact("Engine version", env.EngineVersion)
	t.fact("Server command", shellescape.QuoteCommand(env.ServerCommand))
	t.fact("Image", env.Image)
	t.fact("GPU driver", env.Driver)
	t.fact("Client", joinPresent(", ", env.Host, client.CPU, cores, memory, joinPresent("/", client.OS, client.Arch)))
	t.fact("Workload hash", env.WorkloadHash)
	return t
}

// sampling lists the settings that were sent; the others were left to the server.
func (r *run) sampling() string {
	g := r.GenerationParams
	var sent []string
	add := func(name string, value *float64) {
		if known(value) {
			sent = append(sent, name+" "+exact(*value))
		}
	}
	add("temperature", g.Temperature)
	add("top_p", g.TopP)
	add("min_p", g.MinP)
	if g.TopK != nil {
		add("top_k", new(float64(*g.TopK)))
	}
	add("presence_penalty", g.PresencePenalty)
	add("frequency_penalty", g.FrequencyPenalty)
	if len(g.StoppingWords) > 0 {
		sent = append(sent, fmt.Sprintf("stopping_words %q", g.StoppingWords))
	}
	return strings.Join(sent, ", ")
}

func (r *run) sent() (requests int) {
	for _, p := range r.allPoints() {
		requests += p.Sent
	}
	return requests
}

func (r *run) tokenSources() string {
	var sources []string
	for _, p := range r.allPoints() {
		if source := string(p.TokenSource); !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	return joinPresent(", ", sources...)
}

func positive(n int) string {
	if n <= 0 {
		return ""
	}
	return strconv.Itoa(n)
}
