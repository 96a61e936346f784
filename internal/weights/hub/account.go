package hub

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
)

// account is the Hub's description of a token and its owner.
type account struct {
	Name string `json:"name"`
	Orgs []struct {
		Name string `json:"name"`
		Role string `json:"roleInOrg"`
	} `json:"orgs"`
	Auth struct {
		AccessToken struct {
			Role        string `json:"role"`
			FineGrained struct {
				Scoped []struct {
					Permissions []string `json:"permissions"`
				} `json:"scoped"`
			} `json:"fineGrained"`
		} `json:"accessToken"`
	} `json:"auth"`
}

// CheckWrite fails if the token surely cannot write to an organization's or a user's repos. It changes nothing.
func (c *Client) CheckWrite(ctx context.Context, owner string) error {
	if c.token == "" && !c.offline {
		return failure.Input("publishing to the Hub needs a token; set HF_TOKEN to one that may write, from %s", tokensPage)
	}
	var who account
	_, err := c.send(ctx, call{
		purpose: "check the Hub token", method: http.MethodGet, address: c.address("api", "whoami-v2"), reply: &who, failFast: true,
	})
	switch {
	case errors.Is(err, errRateLimit): // this route's limit is far stricter than that of uploads
		c.Log.InfoContext(ctx, "the Hub's rate limit leaves the token unchecked until the upload")
		return nil
	case err != nil:
		return err
	case who.readOnly():
		return failure.Input("the Hub token may only read; set HF_TOKEN to one that may write, from %s", tokensPage)
	case !who.mayWriteTo(owner):
		return failure.Input("the Hub account %.100q may not write to %s; check that name, or ask its admin for the write role", who.Name, owner)
	}
	return nil
}

func (a account) readOnly() bool {
	token := a.Auth.AccessToken
	for _, scope := range token.FineGrained.Scoped {
		if slices.ContainsFunc(scope.Permissions, func(name string) bool { return strings.HasSuffix(name, "write") }) {
			return false
		}
	}
	return token.Role == "read" || len(token.FineGrained.Scoped) > 0
}

func (a account) mayWriteTo(owner string) bool {
	for _, org := range a.Orgs {
		if strings.EqualFold(org.Name, owner) {
			return org.Role != "read"
		}
	}
	// A fine-grained token need not be shown its owner's organizations.
	return strings.EqualFold(a.Name, owner) || a.Auth.AccessToken.Role == "fineGrained"
}
