package hub

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/textfile"
)

const (
	tokensPage      = "https://huggingface.co/settings/tokens"
	noImplicitToken = "HF_HUB_DISABLE_IMPLICIT_TOKEN"
	// The hf command renews a browser login whenever it uses it.
	renewToken = "set HF_TOKEN to a valid one from " + tokensPage + ", or renew a lapsed login with `hf auth whoami`"
)

func readToken(home string) (string, error) {
	source := "HF_TOKEN"
	if os.Getenv(source) == "" {
		source = "HUGGING_FACE_HUB_TOKEN"
	}
	token := strings.TrimSpace(os.Getenv(source))
	if token == "" {
		source = cmp.Or(pathVariable("HF_TOKEN_PATH"), under(home, "token"))
		content, err := textfile.Read(source, 64<<10)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", failure.Input("cannot read the Hub token (%w); make the file readable or set HF_TOKEN", err)
		}
		token = strings.TrimSpace(string(content))
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", failure.Input("%s holds characters that no Hub token has; put only the token in it", source)
	}
	return token, nil
}

// ForPublishing makes every request carry the token. It must be called before first use.
func (c *Client) ForPublishing() { c.publishing, c.anonymous = true, false }

func (c *Client) sendsToken() bool { return c.token != "" && !c.anonymous && !c.tokenRefused.Load() }

// withoutToken repeats a read whose token was refused, and is nil unless that succeeds: a lapsed login must not bar a public model.
func (c *Client) withoutToken(request *http.Request) *http.Response {
	request = request.Clone(request.Context())
	request.Header.Del("Authorization")
	response, err := c.http.Do(request)
	if err != nil {
		return nil
	}
	if response.StatusCode >= http.StatusBadRequest {
		response.Body.Close()
		return nil
	}
	if !c.tokenRefused.Swap(true) {
		c.Log.WarnContext(request.Context(), "the Hub refused the token, so the model is fetched without it; "+renewToken)
	}
	return response
}

// accessRemedy ends an error about a repo that takes a token.
func (c *Client) accessRemedy(otherwise string) string {
	switch {
	case c.anonymous:
		return "unset " + noImplicitToken + ", which keeps the token from being sent"
	case c.tokenRefused.Load():
		return renewToken
	}
	return otherwise
}

// Token returns the user's token, or "".
func (c *Client) Token() string { return c.token }

// StoredToken returns the token of the variables or the token file, or "" if there is none that can be used.
func StoredToken() string {
	token, _ := readToken(hubHome())
	return token
}

// NeedsToken reports whether the Hub refuses a repo's files to someone without a token.
func (c *Client) NeedsToken(ctx context.Context, repo string) bool {
	if !c.sendsToken() || c.offline {
		return false // what this machine can fetch, anyone can
	}
	ctx, cancel := context.WithTimeout(ctx, c.apiTimeout)
	defer cancel()
	name, _ := SplitRepo(repo)
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, c.endpoint.String()+"/"+name+"/resolve/main/config.json", nil)
	if err != nil {
		return false
	}
	response, err := c.http.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden
}
