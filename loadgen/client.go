package loadgen

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/servebench/servebench/results"
)

// Client is the Sender for OpenAI-style servers. It is safe for concurrent use, and
// follows no redirect, so its key goes to no other host.
type Client struct {
	options  Options
	endpoint endpoint
	// path is that of generations.
	path     string
	template bodyTemplate
	header   http.Header
	route    route
	pool     *pool
	// noTokenizer is set once the server has failed to count a reply, so that it is asked for no more.
	noTokenizer atomic.Bool
	// templatesApart is set once the server has applied a chat template on a route of its own, as llama.cpp does.
	templatesApart atomic.Bool
}

// NewClient checks the options and opens no connection.
func NewClient(options Options) (*Client, error) {
	options.API = cmp.Or(options.API, Completions)
	options.Choices = max(options.Choices, 1)
	switch api := options.API.protocol(); {
	case api.name == "":
		return nil, fmt.Errorf("unknown API %q: use one of %s", options.API, strings.Join(APINames(), ", "))
	case options.Choices > 1 && !api.Choices:
		return nil, fmt.Errorf("the %s API cannot ask for several choices", api.name)
	case options.Forced && !api.Limits:
		return nil, fmt.Errorf("the %s API cannot force a reply's length", api.name)
	}
	endpoint, err := parseEndpoint(options.URL, options.BarePath)
	if err != nil {
		return nil, err
	}
	template, err := newBodyTemplate(options)
	if err != nil {
		return nil, err
	}
	c := &Client{options: options, endpoint: endpoint, template: template, header: requestHeader(options, endpoint)}
	c.path = endpoint.generationPath(options.API, options.Model)
	if c.route, err = newRoute(&c.endpoint.base, options); err != nil {
		return nil, err
	}
	if c.route.relayed() {
		maps.Copy(c.header, c.route.proxyHeader())
	}
	for name, values := range c.header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.Join(values, ",")) {
			return nil, fmt.Errorf("the header %q has a character that HTTP does not allow", name)
		}
	}
	c.pool = newPool(c.route.connect)
	return c, nil
}

func requestHeader(options Options, endpoint endpoint) http.Header {
	request := http.Request{Header: http.Header{"Content-Type": {"application/json"}, "Accept-Encoding": {"identity"}, "User-Agent": {"servebench"}}}
	if endpoint.user != nil {
		password, _ := endpoint.user.Password()
		request.SetBasicAuth(endpoint.user.Username(), password)
	} else if options.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+options.APIKey)
	}
	if sign := options.API.protocol().sign; sign != nil {
		sign(request.Header, options.APIKey)
	}
	for name, values := range options.Headers {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	return request.Header
}

// Close drops the idle connections.
func (c *Client) Close() { c.pool.close() }

// Send performs one generation.
func (c *Client) Send(ctx context.Context, request Request) (reply Reply) {
	x := newExchange(&c.options, &request)
	body, err := c.template.encode(&request)
	c.identify(&x.way, request.conversation)
	x.sent = time.Now()
	x.arrivals.sent, x.way.arrivals = x.sent, &x.arrivals
	var response *http.Response
	if err == nil {
		response, err = c.roundTrip(ctx, &x.way, c.path, body)
	}
	if err == nil {
		err = x.read(response)
		_ = response.Body.Close()
	}
	c.conclude(&reply, x, classify(ctx, err))
	return reply
}

// conclude is apart from Send, whose frame each stream holds for as long as it lasts.
func (c *Client) conclude(reply *Reply, x *exchange, broke *Failure) {
	*reply = x.reply(broke, time.Now())
	sample := &reply.Sample
	sample.ReadLag, sample.Connect = x.arrivals.meanWait().Seconds(), x.way.connecting.Seconds()
	if x.way.reconnected && sample.OK() {
		sample.Mark(results.MarkReconnected)
	}
	if sample.OK() && sample.Inputs == 0 && sample.TokenSource != results.TokensFromUsage && !c.noTokenizer.Load() {
		reply.recount = x.recountWith(c.countText)
	}
	if sample.RequestID = x.way.id; x.transcript != nil {
		reply.recount = x.reviewAfter(reply.recount, c.options.SaveReplies)
	}
}

// Route is the URL that generations go to, without credentials or query.
func (c *Client) Route() string { return c.endpoint.show(c.path) }

// Proxy is the proxy that the environment puts before the server, without credentials, or "".
func (c *Client) Proxy() string {
	if c.route.proxy == nil {
		return ""
	}
	return c.route.proxy.Scheme + "://" + c.route.proxy.Host
}
