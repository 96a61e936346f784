package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// negotiate calls try until the server stops refusing its first request. It changes the
// form of the requests where that leaves the work the same. Where it would not, the error
// names the setting, so that nobody gets figures for a load that they did not ask for.
func (j *job) negotiate(ctx context.Context, try func(profiles.Subject) error) error {
	var adaptations []string
	asked := j.record.Workload.API
	for {
		subject, err := j.subject(ctx, false)
		if err != nil {
			return err
		}
		err = try(subject)
		refusal, refused := errors.AsType[*loadgen.Failure](err)
		if !refused {
			j.prompts.accepted = err == nil
			return err
		}
		options, note := j.adapt(refusal)
		if note == "" {
			// No change helped, so none had found the cause: a 404 may be for the model, and not the route.
			j.dropNotes(adaptations...)
			j.recordAPI(asked)
			return j.explain(j.server.urls[0], refusal)
		}
		if options.API != j.server.options.API {
			j.prompts = prompts{}
			j.recordAPI(string(options.API))
		}
		adaptations = append(adaptations, note)
		j.note("%s", note)
		if err := j.server.use(options); err != nil {
			return err
		}
	}
}

func (j *job) recordAPI(api string) {
	if api != j.record.Workload.API {
		j.describeLoad(j.record, api)
	}
}

// adapt returns options that may suit the server, and a note on the change; no note if
// there is nothing left to try. Each change is made at most once.
func (j *job) adapt(refusal *loadgen.Failure) (options loadgen.Options, note string) {
	options = j.server.options
	if refusal.Class != results.ClassRejected || refusal.Status < 400 || options.API == loadgen.Predict {
		return options, ""
	}
	_, dropped := options.ExtraBody["stream_options"]
	noRoute := lacksRoute(refusal)
	switch {
	case noRoute && options.API == loadgen.Completions && j.scenario.Workload.API == "":
		options.API = loadgen.Chat
		return options, "The server has no completions route, so chat was measured. Give --api chat (workload.api) to skip this step."
	case names(refusal, "max_completion_tokens") && options.MaxTokensField == "":
		options.MaxTokensField = "max_completion_tokens"
		return options, "The server refuses max_tokens, so max_completion_tokens was sent in its place. There is nothing to change."
	case !noRoute && options.Stream && !dropped && (names(refusal, "stream_options") || names(refusal, "include_usage") || j.refusedSetting(refusal) == ""):
		options.ExtraBody = maps.Collect(maps.All(options.ExtraBody))
		options.ExtraBody["stream_options"] = nil
		return options, "The server refused a request with stream_options, so streams were not asked for their usage. " +
			"If token_source is not usage, --stream=false (workload.stream) may give exact counts."
	}
	return options, ""
}

func lacksRoute(refusal *loadgen.Failure) bool {
	return refusal.Status == http.StatusNotFound || refusal.Status == http.StatusMethodNotAllowed || names(refusal, "chat")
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
	s, address := j.server, publicURL(url)
	switch {
	case refusal.Class == results.ClassAuth && s.options.APIKey == "":
		return fmt.Errorf("%s wants an API key (%w); set OPENAI_API_KEY", address, refusal)
	case refusal.Class == results.ClassAuth:
		return fmt.Errorf("%s refused the API key (%w); check OPENAI_API_KEY", address, refusal)
	case refusal.Class == results.ClassContextLength:
		return failure.Input("a request does not fit the server's context (%w); %s", refusal, j.contextRemedy())
	case refusal.Class == results.ClassClient:
		return fmt.Errorf("this machine cannot open a connection (%w); raise its limits (ulimit -n)", refusal)
	case refusal.Status == 0 && strings.Contains(refusal.Detail, "unknown authority"):
		return fmt.Errorf("cannot trust %s (%w); give its authority's certificate with --ca-cert (deploy.ca_cert)", address, refusal)
	case refusal.Status == 0:
		return fmt.Errorf("cannot reach %s (%w); check the URL and that the server is running", address, refusal)
	case len(s.models) > 0 && !s.lists(s.models):
		return failure.Input("the server refused the model %s (%w); --model may be %s", shownName(s.model.ID), refusal, s.modelNames())
	case j.refusedSetting(refusal) != "":
		return failure.Input("%s refused the first request (%w); %s", address, refusal, j.refusedSetting(refusal))
	case lacksRoute(refusal) || refusal.Status < 400 || !s.options.Forced:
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
