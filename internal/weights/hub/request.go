package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/retry"
)

const maxMessageRunes = 300

// upstreams are the hosts that a mirror may leave in the links that it passes on.
var upstreams = []string{defaultEndpoint, "https://hub-ci.huggingface.co"}

// outage is a failure that says nothing about the repo, so another try or the cache may do instead.
type outage struct {
	cause error
	wait  time.Duration // what the Hub asked for, or 0
}

func (o *outage) Error() string { return o.cause.Error() }
func (o *outage) Unwrap() error { return o.cause }

// RetryAfter implements the request for a wait that retry.Policy knows.
func (o *outage) RetryAfter() time.Duration { return o.wait }

func isOutage(err error) bool {
	_, down := errors.AsType[*outage](err)
	return down
}

// retrying is the policy for a request that meets an outage.
func (c *Client) retrying(ctx context.Context, purpose string, tries int, delay, maxWait time.Duration) retry.Policy {
	notify := func(err error, wait time.Duration) {
		c.Log.InfoContext(ctx, "asking the Hub again", "to", purpose, "cause", err.Error(), "wait", wait)
	}
	return retry.Policy{Tries: tries, Delay: delay, MaxWait: maxWait, Retryable: isOutage, Notify: notify}
}

func outagef(format string, args ...any) error { return &outage{cause: fmt.Errorf(format, args...)} }

var errRateLimit = errors.New("rate limit reached, HTTP 429")

// outageOf is nil unless the reply's status invites another try.
func (c *Client) outageOf(response *http.Response) error {
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests:
		return &outage{cause: fmt.Errorf("%w%s", errRateLimit, c.said(response)), wait: requestedWait(response.Header)}
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout:
		return outagef("HTTP %d%s", status, c.said(response))
	}
	return nil
}

// said quotes the Hub's own reason for an error, if it gave one, without the token.
func (c *Client) said(response *http.Response) string {
	message := response.Header.Get("X-Error-Message")
	if message == "" || !c.isHub(response.Request.URL) {
		return ""
	}
	if c.token != "" {
		message = strings.ReplaceAll(message, c.token, "...")
	}
	return fmt.Sprintf(" (the Hub says %.*q)", maxMessageRunes, message)
}

// onEndpoint moves a link from the public Hub to HF_ENDPOINT, as huggingface_hub does. Links to storage stay.
func (c *Client) onEndpoint(link string) string {
	for _, upstream := range upstreams {
		if rest, ok := strings.CutPrefix(link, upstream+"/"); ok && c.origin() != upstream {
			return c.endpoint.String() + "/" + rest
		}
	}
	return link
}

// address returns the URL of a path on the Hub, with each segment escaped.
func (c *Client) address(segments ...string) string {
	var address strings.Builder
	address.WriteString(c.endpoint.String())
	for _, segment := range segments {
		address.WriteString("/" + url.PathEscape(segment))
	}
	return address.String()
}

// origin names the Hub in messages, without the password that HF_ENDPOINT may hold.
func (c *Client) origin() string { return c.endpoint.Scheme + "://" + c.endpoint.Host }

func (c *Client) isHub(u *url.URL) bool {
	return u.Scheme == c.endpoint.Scheme && strings.EqualFold(u.Host, c.endpoint.Host)
}

// checkRedirect is stricter than net/http, which passes the token on to subdomains and other ports.
func (c *Client) checkRedirect(request *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errors.New("too many redirects")
	}
	if !c.isHub(request.URL) {
		request.Header.Del("Authorization")
	}
	return nil
}

func (c *Client) get(ctx context.Context, address string, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	request.Header = header
	return c.do(request)
}

// do is the one place where the token joins a request.
func (c *Client) do(request *http.Request) (*http.Response, error) {
	request.Header.Set("User-Agent", "servebench")
	// A PUT goes to a signed address, and storage refuses a second credential.
	signed := c.sendsToken() && c.isHub(request.URL) && request.Method != http.MethodPut
	if signed {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, &outage{cause: withoutURL(err)}
	}
	if signed && !c.publishing && request.Method == http.MethodGet && response.StatusCode == http.StatusUnauthorized {
		if public := c.withoutToken(request); public != nil {
			response.Body.Close()
			return public, nil
		}
	}
	return response, nil
}

// withoutURL keeps a signed download URL, which is a credential, out of messages.
func withoutURL(err error) error {
	if urlError, ok := errors.AsType[*url.Error](err); ok {
		return urlError.Err
	}
	return err
}

// refusal explains an unsuccessful reply. It never quotes the body, which could echo the token.
func (c *Client) refusal(response *http.Response, repo, revision string) error {
	if err := c.outageOf(response); err != nil {
		return err
	}
	if !c.isHub(response.Request.URL) {
		// Most likely a signed URL that expired; the next try asks the Hub for a new one.
		return outagef("HTTP %d from %s", response.StatusCode, response.Request.URL.Host)
	}
	return fmt.Errorf("%w%s", c.cause(response.StatusCode, response.Header.Get("X-Error-Code"), repo, revision), c.said(response))
}

func (c *Client) cause(status int, code, repo, revision string) error {
	remedy := "check the name, or " + c.accessRemedy("set HF_TOKEN to a token that can read it")
	switch {
	case code == "GatedRepo":
		return c.gated(repo)
	case code == "RevisionNotFound":
		return fmt.Errorf("%s has %w %q; name a branch, tag or commit from %s/%s", repo, ErrNoRevision, revision, c.origin(), repo)
	case code == "EntryNotFound":
		return fmt.Errorf("the Hub lists a file of %s that it does not serve; try another revision", repo)
	case status == http.StatusUnauthorized && c.token != "" && !c.anonymous:
		return fmt.Errorf("the Hub refused the token for %s; %s", repo, renewToken)
	case status == http.StatusUnauthorized || status == http.StatusNotFound:
		return fmt.Errorf("%s does not exist at %s or is private; %s", repo, c.origin(), remedy)
	case status == http.StatusForbidden:
		return fmt.Errorf("%s denied access to %s (HTTP 403); %s", c.origin(), repo, remedy)
	}
	return fmt.Errorf("%s answered HTTP %d for %s; check that HF_ENDPOINT names a Hugging Face Hub", c.origin(), status, repo)
}

func (c *Client) gated(repo string) error {
	return fmt.Errorf("%s is gated; accept its terms at %s/%s and %s", repo, c.origin(), repo, c.accessRemedy("set HF_TOKEN to a token of that account"))
}

var rateLimitReset = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

// requestedWait reads Retry-After, in seconds or as a date, or else a window that is used up: `RateLimit: "api";r=0;t=55`.
func requestedWait(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), 0)
	}
	seconds, err := strconv.ParseUint(value, 10, 31) // the largest value if too large
	if window := rateLimitReset.FindStringSubmatch(header.Get("RateLimit")); window != nil && errors.Is(err, strconv.ErrSyntax) {
		seconds, _ = strconv.ParseUint(window[1], 10, 31)
	}
	return time.Duration(seconds) * time.Second
}
