package loadgen

import (
	"errors"
	"net/url"
	"strings"

	"github.com/servebench/servebench/internal/endpoint/routes"
)

// endpoint knows the routes of one server.
type endpoint struct {
	// base has the scheme, host and query, and never the credentials.
	base url.URL
	// root is the path of server-wide routes such as /tokenize; api is that of the OpenAI routes.
	root, api string
	user      *url.Userinfo
}

func parseEndpoint(raw string, bare bool) (endpoint, error) {
	parsed, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		// The URL may hold a password, so it is not quoted.
		return endpoint{}, errors.New("the server's URL must look like http://host:port")
	}
	root, api := routes.Prefixes(parsed.Path)
	if bare {
		api = routes.Bare(parsed.Path)
	}
	return endpoint{
		base: url.URL{Scheme: parsed.Scheme, Host: parsed.Host, RawQuery: parsed.RawQuery},
		root: root, api: api, user: parsed.User,
	}, nil
}

func (e *endpoint) at(path string) *url.URL {
	route := e.base
	route.Path = path
	return &route
}

func (e *endpoint) generationPath(api API, model string) string {
	return e.api + strings.Replace(api.protocol().route, "{model}", model, 1)
}

// show gives a route without the query, which may hold a key.
func (e *endpoint) show(path string) string { return e.base.Scheme + "://" + e.base.Host + path }
