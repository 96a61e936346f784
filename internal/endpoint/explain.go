package endpoint

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// refusedSetting names what to change for each of our fields that the server's message names.
func (e *Endpoint) refusedSetting(refusal *loadgen.Failure) string {
	options := e.Options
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
func (e *Endpoint) explain(url string, refusal *loadgen.Failure) error {
	address, key := secret.PublicURL(url), secret.KeyFor(url, os.Getenv)
	switch {
	case refusal.Class == results.ClassAuth && e.Keys[url] == "" && key.Withheld:
		return fmt.Errorf("%s wants an API key (%w); set %s, since OPENAI_API_KEY goes only to this machine, api.openai.com and OPENAI_BASE_URL", address, refusal, key.Variable)
	case refusal.Class == results.ClassAuth && e.Keys[url] == "":
		return fmt.Errorf("%s wants an API key (%w); set %s", address, refusal, key.Variable)
	case refusal.Class == results.ClassAuth:
		return fmt.Errorf("%s refused the API key (%w); check %s", address, refusal, key.Variable)
	case refusal.Class == results.ClassContextLength:
		return failure.Input("a request does not fit the server's context (%w); %s", refusal, e.contextRemedy())
	case refusal.Class == results.ClassClient:
		return fmt.Errorf("this machine cannot open a connection (%w); raise its limits (ulimit -n)", refusal)
	case refusal.Status == 0 && strings.Contains(refusal.Detail, "unknown authority"):
		return fmt.Errorf("cannot trust %s (%w); give its authority's certificate with --ca-cert (deploy.ca_cert)", address, refusal)
	case refusal.Status == 0 && e.Client.Proxy() != "":
		return fmt.Errorf("cannot reach %s through the proxy %s (%w); check both, or add the server's host to NO_PROXY", address, e.Client.Proxy(), refusal)
	case refusal.Status == 0:
		return fmt.Errorf("cannot reach %s (%w); check the URL and that the server is running", address, refusal)
	case len(e.Models) > 0 && !e.Listed():
		return failure.Input("the server refused the model %s (%w); --model may be %s", ShownName(e.Model.ID), refusal, e.ModelNames())
	case e.refusedSetting(refusal) != "" && !lacksRoute(e.Options.API, refusal):
		return failure.Input("%s refused the first request (%w); %s", address, refusal, e.refusedSetting(refusal))
	case lacksRoute(e.Options.API, refusal) && e.Options.API.Traits().Pools:
		return fmt.Errorf("%s refused the first request (%w); check the URL and --model, and that the server was started for %s: "+
			"vLLM with --runner pooling, llama-server with --embeddings or --reranking", address, refusal, e.Options.API)
	case lacksRoute(e.Options.API, refusal) || refusal.Status < 400 || !e.Options.Forced:
		return fmt.Errorf("%s refused the first request (%w); check the URL, --model, and --api (%s)", address, refusal, strings.Join(loadgen.APINames(), ", "))
	default:
		return fmt.Errorf("%s refused the first request (%w); if it rejects the field ignore_eos, %s", address, refusal, naturalRemedy)
	}
}

func (e *Endpoint) contextRemedy() string {
	w, scale := e.plan.Scenario.Workload, ""
	if input, output := e.plan.Load.Workload.Longest(); e.Model.ContextLength > 0 && input+output > e.Model.ContextLength {
		// Two digits may round up by 5%.
		scale = fmt.Sprintf(" %.2g", 0.94*cmp.Or(w.TraceScale, 1)*float64(e.Model.ContextLength)/float64(input+output))
	}
	switch shorten := "shorten the requests with --trace-scale" + scale + " (workload.trace_scale)"; {
	case w.OnSchedule():
		return "give the server a longer context, or pick another slice with --trace-start and --trace-end (workload.trace_start, trace_end), or " + shorten
	case w.Trace != "":
		return "give the server a longer context, or " + shorten
	}
	if e.Options.API.Traits().Pools {
		return "lower --input-tokens (generation_params.max_input_tokens), which is the length of each input"
	}
	return "lower --input-tokens or --output-tokens (generation_params.max_input_tokens, max_output_tokens), or give the server a longer context"
}
