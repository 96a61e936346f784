package endpoint

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// Negotiate calls try until the server stops refusing its first request. It changes the
// form of the requests where that leaves the work the same. Where it would not, the error
// names the setting, so that nobody gets figures for a load that they did not ask for.
func (e *Endpoint) Negotiate(ctx context.Context, try func(loadgen.Source) error) error {
	if len(e.classes) > 0 {
		return e.negotiateClasses(ctx, try)
	}
	first := e.Options
	var telling *loadgen.Failure
	var tellingOptions loadgen.Options
	var tried []string
	for _, options := range e.routesToTry() {
		if options.BarePath != first.BarePath && !lacksRoute(tellingOptions.API, telling) {
			break
		}
		err := e.negotiateFields(ctx, options, try)
		refusal, refused := errors.AsType[*loadgen.Failure](err)
		if !refused {
			e.prompts.accepted = err == nil
			return err
		}
		// The first route that exists tells the cause. A 404 may also be for the model.
		if telling == nil || lacksRoute(tellingOptions.API, telling) && !lacksRoute(options.API, refusal) {
			telling, tellingOptions = refusal, e.Options
		}
		tried = append(tried, e.Client.Route())
		if !e.mayBeTheRoute(refusal) {
			break
		}
	}
	if err := e.useOptions(tellingOptions); err != nil {
		return err
	}
	e.API = string(first.API)
	if lacksRoute(tellingOptions.API, telling) {
		telling.Detail += "; tried " + strings.Join(tried, ", ")
	}
	return e.explain(e.URLs[0], telling)
}

const chatNote = "The server has no completions route, so chat was measured. Give --api chat (workload.api) to skip this step."

// routesToTry lists the present route, then chat unless an API was asked for, then the same under the URL's other reading.
func (e *Endpoint) routesToTry() []loadgen.Options {
	options := e.Options
	routes := []loadgen.Options{options}
	if options.API == loadgen.Completions && e.plan.Scenario.Workload.API == "" {
		options.API = loadgen.Chat
		routes = append(routes, options)
	}
	if e.hasTwoReadings() {
		for _, route := range routes {
			route.BarePath = !route.BarePath
			routes = append(routes, route)
		}
	}
	return routes
}

// mayBeTheRoute is false for a refusal that plainly has another cause. A server that
// validates its input quotes the whole request in a 422, which so names every field.
func (e *Endpoint) mayBeTheRoute(refusal *loadgen.Failure) bool {
	return lacksRoute(e.Options.API, refusal) || refusal.Class == results.ClassRejected && refusal.Status >= 400 &&
		(refusal.Status == http.StatusUnprocessableEntity || e.refusedSetting(refusal) == "")
}

// negotiateFields tries one route, and changes the requests' fields while that may help.
func (e *Endpoint) negotiateFields(ctx context.Context, options loadgen.Options, try func(loadgen.Source) error) error {
	var notes []string
	if string(options.API) != e.plan.API() {
		notes = append(notes, chatNote)
	}
	for {
		if err := e.useOptions(options); err != nil {
			return err
		}
		e.progress.NoteAll(notes)
		source, err := e.Prompts(ctx, false)
		if err != nil {
			return err
		}
		err = try(source)
		refusal, refused := errors.AsType[*loadgen.Failure](err)
		if !refused {
			return err
		}
		note, changed := e.adapt(&options, refusal)
		if !changed {
			// No change helped, so none had found the cause.
			e.progress.DropNotes(notes...)
			return err
		}
		if note != "" {
			notes = append(notes, note)
		}
	}
}

// useOptions keeps the clients, and their connections, if nothing that negotiating changes differs.
func (e *Endpoint) useOptions(options loadgen.Options) error {
	old := e.Options
	if options.API != old.API || options.BarePath != old.BarePath {
		e.prompts = prompts{}
		e.API = string(options.API)
	} else if options.Usage == old.Usage && options.MaxTokensField == old.MaxTokensField {
		return nil
	}
	return e.use(options)
}

// adapt changes the options in a way that may suit the server, with a note if the user
// should know. Each change is made at most once.
func (e *Endpoint) adapt(options *loadgen.Options, refusal *loadgen.Failure) (note string, changed bool) {
	ofUsage := refusal.NamesUsage()
	if !options.API.Traits().Choices || lacksRoute(options.API, refusal) {
		return "", false
	}
	rejected := refusal.Class == results.ClassRejected && refusal.Status >= 400
	switch {
	case rejected && names(refusal, "max_completion_tokens") && options.MaxTokensField == "":
		options.MaxTokensField = "max_completion_tokens"
		return "The server refuses max_tokens, so max_completion_tokens was sent in its place. There is nothing to change.", true
	case !options.Stream || !ofUsage && (!rejected || e.refusedSetting(refusal) != ""):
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
