package deploy

import (
	"context"
	"net/url"

	"github.com/servebench/servebench/internal/failure"
)

func init() {
	targets["attach"] = target{
		check: checkAttach,
		start: func(_ context.Context, spec Spec) (Deployment, error) { return attached(spec.URL), nil },
	}
}

// checkAttach never repeats the URL, which may hold a password.
func checkAttach(spec Spec) error {
	parsed, err := url.Parse(spec.URL)
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return failure.Input("the server's URL is missing or not an http or https one: give --url or deploy.url, such as http://127.0.0.1:8000")
	}
	return nil
}

// attached is the URL of a server that someone else runs.
type attached string

func (a attached) URL() string              { return string(a) }
func (attached) EngineVersion() string      { return "" }
func (attached) Died() <-chan error         { return nil }
func (attached) Stop(context.Context) error { return nil }
