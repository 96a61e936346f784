package results

// Phase says whether a request counts towards a point's latency figures.
type Phase string

// Warm-up and cool-down requests keep the load steady around the measured ones.
const (
	WarmUp   Phase = "warmup"
	Measured Phase = "measured"
	CoolDown Phase = "cooldown"
	// Carried marks a copy of a request from an earlier series, which was still in flight when this one took over its load.
	Carried Phase = "carried"
)

// ErrorClass is a kind of failure. It is empty for a success.
type ErrorClass string

// The classes of failure.
const (
	ClassTimeout       ErrorClass = "timeout"        // no complete reply in time
	ClassConnect       ErrorClass = "connect"        // no connection, or a failed TLS handshake
	ClassReset         ErrorClass = "reset"          // the connection broke
	ClassAuth          ErrorClass = "auth"           // HTTP 401 or 403
	ClassRateLimited   ErrorClass = "rate_limited"   // HTTP 429
	ClassContextLength ErrorClass = "context_length" // the prompt does not fit the server's context
	ClassRejected      ErrorClass = "http_4xx"       // any other status from 300 to 499
	ClassServer        ErrorClass = "http_5xx"
	ClassErrorBody     ErrorClass = "error_in_body" // an error object inside HTTP 2xx
	ClassTruncated     ErrorClass = "truncated"     // the reply closed cleanly before its end
	ClassEmpty         ErrorClass = "empty"         // no output and no finish reason
	ClassMalformed     ErrorClass = "malformed"     // not the protocol's format, such as HTML
	ClassTooLarge      ErrorClass = "too_large"     // an event or the reply passed its size limit
	ClassWrongLength   ErrorClass = "wrong_length"  // a forced reply of another length, or choices missing
	ClassReward        ErrorClass = "reward"        // the reply came, and the reward model did not rank it
	ClassClient        ErrorClass = "client"        // this machine ran out of descriptors or ports
	ClassCancelled     ErrorClass = "cancelled"     // the run stopped waiting; no fault of the server's
	ClassHungUp        ErrorClass = "hung_up"       // the client left, as the load told it to; no failure
)

// TokenSource says how a reply's tokens were counted. It is empty when they could not be.
type TokenSource string

// The sources, from the most exact to the least.
const (
	TokensFromUsage     TokenSource = "usage"
	TokensFromTokenizer TokenSource = "tokenizer"
	TokensFromChunks    TokenSource = "chunks"
)

// Sample is what happened to one request.
type Sample struct {
	// Index is the request's number within its series.
	Index int   `json:"index"`
	Phase Phase `json:"phase"`
	// RequestID went to the server as X-Request-Id. It is empty where the user gave that header.
	RequestID string `json:"request_id,omitempty"`
	// Class names its kind of request in a mix.
	Class string `json:"class,omitempty"`
	// Start counts from the origin of the series. In an open loop it is the scheduled
	// time, and SendLag is how much later the request went out.
	Start   float64 `json:"start"`
	SendLag float64 `json:"send_lag,omitempty"`
	// Queued is how long an open loop's cap on requests in flight held it back. It is part of Latency and TTFT, and not of SendLag.
	Queued float64 `json:"queued,omitempty"`
	// ReadLag is the mean time for which the reply's bytes waited in the kernel, where it tells.
	ReadLag float64 `json:"read_lag,omitempty"`
	// Turnaround is how long after the end of its worker's last reply a closed loop sent the request, less any pause that was meant.
	Turnaround float64 `json:"turnaround,omitempty"`
	// Think is the pause that a conversation's user made before this request.
	// In an agent session, it is the time for which none of the session's requests was in flight.
	Think float64 `json:"think,omitempty"`
	// Overlap is the time that its session's requests ran beside another, since the last of them ended.
	Overlap float64 `json:"overlap,omitempty"`
	// Latency runs from Start to the last output chunk or finish reason, or to the failure.
	Latency float64 `json:"latency"`
	// Connect is the part of Latency and TTFT that went into opening a connection.
	Connect float64 `json:"connect,omitempty"`
	// Ranking is the part of Latency that a reward model took, after the last chunk.
	Ranking *float64 `json:"ranking,omitempty"`
	// TTFT is nil for an unstreamed reply.
	TTFT *float64 `json:"ttft,omitempty"`
	// TPOT has one value for each choice whose chunks show it.
	TPOT []float64 `json:"tpot,omitempty"`

	// Inputs counts the texts that were embedded or ranked. Such a request has no output.
	Inputs int `json:"inputs,omitempty"`
	// InputTokens and CachedTokens are the server's counts.
	InputTokens  *int `json:"input_tokens,omitempty"`
	CachedTokens *int `json:"cached_tokens,omitempty"`
	// ReusableTokens is how much of the prompt an unbounded prefix cache would have held; zero if none, or unknown.
	ReusableTokens int `json:"reusable_tokens,omitempty"`
	// SentTokens is the least that the prompt held. It is set only where the server counted clearly fewer.
	SentTokens int `json:"sent_tokens,omitempty"`
	// OutputTokens sums the choices.
	OutputTokens *int        `json:"output_tokens,omitempty"`
	TokenSource  TokenSource `json:"token_source,omitempty"`

	// Marks says what was unusual about a successful reply.
	Marks []Mark `json:"marks,omitempty"`
	// Form is set for a successful reply whose request had tools or a response format.
	Form Form `json:"form,omitempty"`
	// Reply is set where replies are saved, and only until it is stored, in a file beside the samples.
	Reply *[]Output `json:"reply,omitempty"`

	// Impatient marks a request that was chosen to hang up, whether or not it lasted that long.
	Impatient bool `json:"impatient,omitempty"`

	Status int        `json:"status,omitempty"`
	Error  ErrorClass `json:"error,omitempty"`
	// Detail is the failure in words. It may quote the server.
	Detail string `json:"detail,omitempty"`

	// GapsMicros holds the microseconds between each choice's output chunks.
	GapsMicros []int64 `json:"gaps_us,omitempty"`
}

// OK reports whether the request succeeded.
func (s *Sample) OK() bool { return s.Error == "" }

// Failed reports a request that did not succeed, and that its client had not left.
func (s *Sample) Failed() bool { return !s.OK() && s.Error != ClassCancelled && s.Error != ClassHungUp }

// Timed reports a success whose timings count. An impatient request succeeds only if it is quick, so it would flatter them.
func (s *Sample) Timed() bool { return s.OK() && !s.Impatient }

// Unsent reports a request that ended while it waited under a cap on requests in flight.
func (s *Sample) Unsent() bool { return !s.OK() && s.Queued > 0 && s.Queued == s.Latency }
