package pipeline

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// negotiate calls try until the server stops refusing its first request. It changes the
// form of the requests where that leaves the work the same. Where it would not, the error
// names the setting, so that nobody gets figures for a load that they did not ask for.
func (j *job) negotiate(ctx context.Context, try func(profiles.Subject) error) error {
	first := j.server.options
	var telling *loadgen.Failure
	var tellingOptions loadgen.Options
	var tried []string
	for _, options := range j.routesToTry() {
		if options.BarePath != first.BarePath && !lacksRoute(tellingOptions.API, telling) {
			break
		}
		err := j.negotiateFields(ctx, options, try)
		refusal, refused := errors.AsType[*loadgen.Failure](err)
		if !refused {
			j.prompts.accepted = err == nil
			return err
		}
		// The first route that exists tells the cause. A 404 may also be for the model.
		if telling == nil || lacksRoute(tellingOptions.API, telling) && !lacksRoute(options.API, refusal) {
			telling, tellingOptions = refusal, j.server.options
		}
		tried = append(tried, j.server.client.Route())
		if !j.mayBeTheRoute(refusal) {
			break
		}
	}
	if err := j.useOptions(tellingOptions); err != nil {
		return err
	}
	j.recordAPI(string(first.API))
	if lacksRoute(tellingOptions.API, telling) {
		telling.Detail += "; tried " + strings.Join(tried, ", ")
	}
	return j.explain(j.server.urls[0], telling)
}

const chatNote = "The server has no completions route, so chat was measured. Give --api chat (workload.api) to skip this step."

// routesToTry lists the present route, then chat unless an API was asked for, then the same under the URL's other reading.
func (j *job) routesToTry() []loadgen.Options {
	options := j.server.options
	routes := []loadgen.Options{options}
	if options.API == loadgen.Completions && j.scenario.Workload.API == "" {
		options.API = loadgen.Chat
		routes = append(routes, options)
	}
	if j.server.hasTwoReadings() {
		for _, route := range routes {
			route.BarePath = !route.BarePath
			routes = append(routes, route)
		}
	}
	return routes
}

// mayBeTheRoute is false for a refusal that plainly has another cause. A server that
// validates its input quotes the whole request in a 422, which so names every field.
func (j *job) mayBeTheRoute(refusal *loadgen.Failure) bool {
	return lacksRoute(j.server.options.API, refusal) || refusal.Class == results.ClassRejected && refusal.Status >= 400 &&
		(refusal.Status == http.StatusUnprocessableEntity || j.refusedSetting(refusal) == "")
}

// negotiateFields tries one route, and changes the requests' fields while that may help.
func (j *job) negotiateFields(ctx context.Context, options loadgen.Options, try func(profiles.Subject) error) error {
	var notes []string
	if options.API == loadgen.Chat && j.api() != string(loadgen.Chat) {
		notes = append(notes, chatNote)
	}
	for {
		if err := j.useOptions(options); err != nil {
			return err
		}
		j.noteAll(notes)
		subject, err := j.subject(ctx, false)
		if err != nil {
			return err
		}
		err = try(subject)
		refusal, refused := errors.AsType[*loadgen.Failure](err)
		if !refused {
			return err
		}
		note, changed := j.adapt(&options, refusal)
		if !changed {
			// No change helped, so none had found the cause.
			j.dropNotes(notes...)
			return err
		}
		if note != "" {
			notes = append(notes, note)
		}
	}
}

// useOptions keeps the clients, and their connections, if nothing that negotiating changes differs.
func (j *job) useOptions(options loadgen.Options) error {
	old := j.server.options
	if options.API != old.API || options.BarePath != old.BarePath {
		j.prompts = prompts{}
		j.recordAPI(string(options.API))
	} else if options.Usage == old.Usage && options.MaxTokensField == old.MaxTokensField {
		return nil
	}
	return j.server.use(options)
}

func (j *job) recordAPI(api string) {
	if api != j.record.Workload.API {
		j.describeLoad(j.record, api)
	}
}

// adapt changes the options in a way that may suit the server, with a note if the user
// should know. Each change is made at most once.
func (j *job) adapt(options *loadgen.Options, refusal *loadgen.Failure) (note string, changed bool) {
	ofUsage := refusal.NamesUsage()
	if options.API == loadgen.Predict || lacksRoute(options.API, refusal) {
		return "", false
	}
	rejected := refusal.Class == results.ClassRejected && refusal.Status >= 400
	switch {
	case rejected && names(refusal, "max_completion_tokens") && options.MaxTokensField == "":
		options.MaxTokensField = "max_completion_tokens"
		return "The server refuses max_tokens, so max_completion_tokens was sent in its place. There is nothing to change.", true
	case !options.Stream || !ofUsage && (!rejected || j.refusedSetting(refusal) != ""):
	case options.Usage == loadgen.RunningUsage:
		// Where this costs TPOT its exactness, the points say so.
		options.Usage = loadgen.FinalUsage
		return "", true
	case options.Usage == loadgen.FinalUsage:
		options.Usage = loadgen.NoUsage
		return "The server refused a request with stream_options, so streams were not asked for their usage. " +
			"If token_source is not usage, --stream=false (workload.stream) may give exact counts.", true
	}
	return "", false
}

// wantsMessages matches how a server that has only chat answers a prompt.
var wantsMessages = regexp.MustCompile(`(?i)(^|[^\w\\])(chat|messages)\b`)

func lacksRoute(api loadgen.API, refusal *loadgen.Failure) bool {
	return slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, refusal.Status) ||
		api == loadgen.Completions && refusal.Class == results.ClassRejected && refusal.Status >= 400 && wantsMessages.MatchString(refusal.Detail)
}

func names(refusal *loadgen.Failure, field string) bool {
	return regexp.MustCompile(`(?i)(^|[^\w\\])` + regexp.QuoteMeta(field) + `\b`).MatchString(refusal.Detail)
}

// refusedSetting names what to change for each of our fields that the server's message names.
func (j *job) refusedSetting(refusal *loadgen.Failure) string {
	options := j.server.options
	sampling := options.Sampling
	var remedies []string
	offer := func(sent bool, field, remedy string) {
		if sent && names(refusal, field) {
			remedies = append(remedies, remedy)
		}
	}
	offer(options.Forced, "ignore_eos", naturalRemedy)
	offer(options.Choices > 1, "n", "lower --best-of (best_of)")
	offer(options.Choices > 1, "n_cmpl", "lower --best-of (best_of), or give the server more slots")
	offer(options.Stream, "stream", "use --stream=false (workload.stream)")
	offer(len(sampling.Stop) > 0, "stop", "leave out --stop (stopping_words)")
	for field, sent := range map[string]bool{
		"temperature": sampling.Temperature != nil, "top_p": sampling.TopP != nil, "top_k": sampling.TopK != nil, "min_p": sampling.MinP != nil,
		"presence_penalty": sampling.PresencePenalty != nil, "frequency_penalty": sampling.FrequencyPenalty != nil,
	} {
		offer(sent, field, fmt.Sprintf("leave out --%s (in a scenario, workload.extra_body: {%s: null})", strings.ReplaceAll(field, "_", "-"), field))
	}
	for field, value := range options.ExtraBody {
		offer(value != nil, field, "take "+field+" out of --extra-body (workload.extra_body)")
	}
	slices.Sort(remedies)
	return strings.Join(remedies, ", and ")
}

const naturalRemedy = "use --output natural (workload.output), since the server cannot be made to write a fixed length"

// explain turns a failure that no load would cure into one line with its remedy.
func (j *job) explain(url string, refusal *loadgen.Failure) error {
	s, address, key := j.server, publicURL(url), secret.KeyFor(url, os.Getenv)
	switch {
	case refusal.Class == results.ClassAuth && s.keys[url] == "" && key.Withheld:
		return fmt.Errorf("%s wants an API key (%w); set %s, since OPENAI_API_KEY goes only to this machine, api.openai.com and OPENAI_BASE_URL", address, refusal, key.Variable)
	case refusal.Class == results.ClassAuth && s.keys[url] == "":
		return fmt.Errorf("%s wants an API key (%w); set %s", address, refusal, key.Variable)
	case refusal.Class == results.ClassAuth:
		return fmt.Errorf("%s refused the API key (%w); check %s", address, refusal, key.Variable)
	case refusal.Class == results.ClassContextLength:
		return failure.Input("a request does not fit the server's context (%w); %s", refusal, j.contextRemedy())
	case refusal.Class == results.ClassClient:
		return fmt.Errorf("this machine cannot open a connection (%w); raise its limits (ulimit -n)", refusal)
	case refusal.Status == 0 && strings.Contains(refusal.Detail, "unknown authority"):
		return fmt.Errorf("cannot trust %s (%w); give its authority's certificate with --ca-cert (deploy.ca_cert)", address, refusal)
	case refusal.Status == 0 && s.client.Proxy() != "":
		return fmt.Errorf("cannot reach %s through the proxy %s (%w); check both, or add the server's host to NO_PROXY", address, s.client.Proxy(), refusal)
	case refusal.Status == 0:
		return fmt.Errorf("cannot reach %s (%w); check the URL and that the server is running", address, refusal)
	case len(s.models) > 0 && !s.lists(s.models):
		return failure.Input("the server refused the model %s (%w); --model may be %s", shownName(s.model.ID), refusal, s.modelNames())
	case j.refusedSetting(refusal) != "" && !lacksRoute(s.options.API, refusal):
		return failure.Input("%s refused the first request (%w); %s", address, refusal, j.refusedSetting(refusal))
	case lacksRoute(s.options.API, refusal) || refusal.Status < 400 || !s.options.Forced:
		return fmt.Errorf("%s refused the first request (%w); check the URL, --model, and --api (completions, chat or predict)", address, refusal)
	default:
		return fmt.Errorf("%s refused the first request (%w); if it rejects the field ignore_eos, %s", address, refusal, naturalRemedy)
	}
}

func (j *job) contextRemedy() string {
	if j.scenario.Workload.Trace != "" {
		return "give the server a longer context, or pick another slice with --trace-start and --trace-end (workload.trace_start, trace_end)"
	}
	return "lower --input-tokens or --output-tokens (generation_params.max_input_tokens, max_output_tokens), or give the server a longer context"
}
