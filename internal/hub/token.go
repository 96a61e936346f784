package hub

import (
	"context"
	"net/http"
)

// Token returns the user's token, or "".
func (c *Client) Token() string { return c.token }

// StoredToken returns the token of HF_TOKEN or the token file, or "" if there is none that can be used.
func StoredToken() string {
	token, _ := readToken(hubHome())
	return token
}

// NeedsToken reports whether the Hub refuses a repo's files to someone without a token.
func (c *Client) NeedsToken(ctx context.Context, repo string) bool {
	if c.token == "" || c.offline {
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
