package loadgen

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
)

// Usage is how much of its token counts a stream is asked for.
type Usage int

// From the most to the least. Running usage tells each chunk's tokens, which makes TPOT exact.
const (
	RunningUsage Usage = iota
	FinalUsage
	NoUsage
)

// Options say where a Client sends requests, and what they all share.
type Options struct {
	// URL is the server's address, with or without /v1, or the whole URL of a generation route.
	URL string
	// BarePath puts the routes right under the URL's path, as under /api/v3, with no /v1 between.
	BarePath bool
	// APIKey is sent as a bearer token, unless the URL has a user or Headers has an Authorization.
	APIKey  string
	Headers http.Header
	// SessionHeader, if set, names a header that carries the id of each request's conversation or session.
	SessionHeader string
	// API defaults to Completions.
	API    API
	Model  string
	Stream bool
	Usage  Usage
	// Choices is the number of replies that each request asks for; zero means one.
	Choices int
	// Forced makes the server write exactly MaxTokens tokens, and any other length a failure.
	Forced   bool
	Sampling Sampling
	// ExtraBody adds fields to each request, or replaces ours. Objects are merged, and a nil value removes a field.
	ExtraBody map[string]any
	// MaxTokensField renames max_tokens, for servers that want max_completion_tokens.
	MaxTokensField string
	// SaveReplies, if set, has a loop put each reply into its sample. It takes the secrets out of a text.
	SaveReplies func(string) string
	// TLS holds a private CA or a client certificate.
	TLS *tls.Config
	// Dial replaces the network, as for a Unix socket.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Sampling holds the generation parameters. A nil one is not sent.
type Sampling struct {
	Temperature      *float64
	TopP             *float64
	MinP             *float64
	TopK             *int
	PresencePenalty  *float64
	FrequencyPenalty *float64
	// Stop is not sent with forced output, which a stop word would still end.
	Stop []string
}
