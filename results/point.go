package results

import (
	"fmt"
	"time"
)

// Point is what one level of load measured. Its latency figures cover the
// successful requests that started inside the window.
type Point struct {
	// Name is set in the figures of one class of a mix, and Converses if its requests are turns of conversations.
	Name      string `json:"name,omitempty"`
	Converses bool   `json:"converses,omitempty"`
	// Phase numbers a phase from 1, and is set in its slices too. Start and Seconds place either on the run's timeline.
	Phase   int      `json:"phase,omitempty"`
	Start   *float64 `json:"start,omitempty"`
	Seconds float64  `json:"seconds,omitempty"`
	// Verdict says whether a phase or slice kept the limits and the allowed share of failures. Breaches names what it broke.
	Verdict  Result   `json:"verdict,omitempty"`
	Breaches []Figure `json:"breaches,omitempty"`
	// RecoverySeconds is how long a phase that follows a breach took to keep the limits again, and Unrecovered says that it never did.
	// For a whole point it is the longest recovery, from a phase or an outage.
	RecoverySeconds *float64 `json:"recovery_seconds,omitempty"`
	Unrecovered     bool     `json:"unrecovered,omitempty"`
	// LongestOutage is the whole length of the longest that touched a phase or a point over time.
	LongestOutage *float64 `json:"longest_outage_seconds,omitempty"`
	// BatchSize is the load of a closed loop.
	BatchSize int `json:"batch_size,omitempty"`
	// Sessions says that BatchSize counts concurrent agent sessions, and not requests.
	Sessions bool `json:"sessions,omitempty"`
	// Rate is the load of an open loop: arrivals a second, as asked for. Arrival is their
	// pattern: poisson, constant, gamma, ramp, trace or phases.
	Rate    float64 `json:"rate,omitempty"`
	Arrival string  `json:"arrival,omitempty"`
	// RateFrom is the rate at which a ramp among phases begins. Rate is then that at its end.
	RateFrom *float64 `json:"rate_from,omitempty"`
	// OfferedRate counts the requests due inside the window, and AchievedRate those that really went out in it.
	OfferedRate  *float64 `json:"offered_rate,omitempty"`
	AchievedRate *float64 `json:"achieved_rate,omitempty"`
	SendLagP99   *float64 `json:"send_lag_p99,omitempty"`
	// QueuedMean is the part of LatencyMean and TTFTMean spent waiting under a cap on requests in flight. It is nil if no request waited.
	QueuedMean *float64 `json:"queued_mean,omitempty"`
	// Overloaded marks an open loop whose backlog kept growing. Its latencies depend on how long it ran.
	Overloaded bool `json:"overloaded,omitempty"`
	// Capacity is the requests a second that an overloaded server finished while it had that backlog, also after the window.
	Capacity *float64 `json:"capacity,omitempty"`

	// Throughput is successful requests a second inside the window.
	Throughput  *float64 `json:"throughput"`
	LatencyMean *float64 `json:"latency_mean"`
	LatencyP50  *float64 `json:"latency_p50"`
	LatencyP90  *float64 `json:"latency_p90"`
	LatencyP95  *float64 `json:"latency_p95"`
	LatencyP99  *float64 `json:"latency_p99"`

	// Ranges is set in a prediction. It has the ends between which a measurement of each figure should lie.
	Ranges map[Figure][2]float64 `json:"ranges,omitempty"`

	// InFlight is the mean number of successful requests under way inside the window, without those that wait under a cap.
	InFlight *float64 `json:"in_flight,omitempty"`

	// Requests counts the measured requests, failed ones included.
	Requests int                `json:"requests"`
	Failed   int                `json:"failed"`
	Errors   map[ErrorClass]int `json:"errors"`
	// Cancelled counts the measured requests whose client hung up, as it was told to. They are not among Requests.
	Cancelled int `json:"cancelled,omitempty"`
	// Untimed counts the successes among Requests that were to hang up, and ended first. Being the quick ones, they feed no timing.
	Untimed int `json:"untimed,omitempty"`
	// ErrorExamples holds the first message of each class.
	ErrorExamples map[ErrorClass]string `json:"error_examples,omitempty"`
	// MaxFailureRate is the share of failures that the point was allowed.
	MaxFailureRate float64 `json:"max_failure_rate,omitempty"`
	// Valid is false for a point that must feed no headline figure; InvalidReason says why.
	Valid         bool   `json:"valid"`
	InvalidReason string `json:"invalid_reason,omitempty"`

	// EndedSweep says that its failures kept the sweep from going on.
	EndedSweep bool `json:"ended_sweep,omitempty"`
	// CutShort says that the run was stopped before any window of the point was whole. It is then not valid.
	CutShort bool `json:"cut_short,omitempty"`
	// Unfinished holds the figures of a further repeat or visit that was cut short. They are not part of the point's.
	Unfinished *Point `json:"unfinished,omitempty"`

	// InputsPerSecond counts the texts that were embedded or ranked.
	InputsPerSecond *float64 `json:"inputs_per_second,omitempty"`

	InputTokensMean *float64 `json:"input_tokens_mean"`
	// OutputTokensMean is for one request, over all its choices.
	OutputTokensMean      *float64 `json:"output_tokens_mean"`
	OutputTokensPerSecond *float64 `json:"output_tokens_per_second"`
	// TokenSource is the least exact way in which any reply's tokens were counted.
	TokenSource TokenSource `json:"token_source,omitempty"`
	// CacheHitRate is the share of prompt tokens that the server says it had cached.
	CacheHitRate *float64 `json:"cache_hit_rate"`
	// IdealCacheHitRate is that share for the same requests and an unbounded cache, where the workload shares prefixes.
	IdealCacheHitRate *float64 `json:"ideal_cache_hit_rate,omitempty"`

	// Goodput is the throughput of the requests that met every limit.
	Goodput *float64 `json:"goodput"`
	// Attainment is the share of measured requests, failed ones included, that met every limit.
	Attainment *float64 `json:"attainment"`

	TTFTMean *float64 `json:"ttft_mean"`
	TTFTP50  *float64 `json:"ttft_p50"`
	TTFTP90  *float64 `json:"ttft_p90"`
	TTFTP95  *float64 `json:"ttft_p95"`
	TTFTP99  *float64 `json:"ttft_p99"`
	TPOTMean *float64 `json:"tpot_mean"`
	TPOTP50  *float64 `json:"tpot_p50"`
	TPOTP90  *float64 `json:"tpot_p90"`
	TPOTP95  *float64 `json:"tpot_p95"`
	TPOTP99  *float64 `json:"tpot_p99"`
	ITLMean  *float64 `json:"itl_mean"`
	ITLP50   *float64 `json:"itl_p50"`
	ITLP90   *float64 `json:"itl_p90"`
	ITLP95   *float64 `json:"itl_p95"`
	ITLP99   *float64 `json:"itl_p99"`
	// Percentiles holds the other percentiles that the run named. The record has each as a key of the point, such as ttft_p99_9.
	Percentiles map[Figure]*float64 `json:"-"`

	// TPOTEstimated says that the TPOT figures rest on chunks that do not say exactly when each token was made.
	TPOTEstimated bool `json:"tpot_estimated,omitempty"`
	// Marks counts the measured successes that have each mark.
	Marks map[Mark]int `json:"marks,omitempty"`
	// Forms counts the measured successes that were asked for a tool call or JSON, by what they were.
	Forms map[Form]int `json:"forms,omitempty"`
	// CutPrompts holds the mean lengths of the prompts that the server counted as shorter than they were.
	CutPrompts *CutPrompts `json:"cut_prompts,omitempty"`
	// ConnectMean is the part of LatencyMean and TTFTMean that went into opening connections.
	ConnectMean float64 `json:"connect_mean,omitempty"`

	// RankingMean is the part of LatencyMean that a reward model took, and RankingShare is that over LatencyMean.
	RankingMean  *float64 `json:"ranking_mean,omitempty"`
	RankingShare *float64 `json:"ranking_share,omitempty"`

	// LatencyDrift is the second half's mean latency over the first half's, less one.
	LatencyDrift *float64 `json:"latency_drift"`
	// Drifting is set when that is past 5% and more than the halves' noise.
	Drifting bool `json:"drifting,omitempty"`
	// LatencyTenths holds the mean latency of each tenth of the requests, in order of start. It needs 40 of them.
	LatencyTenths []float64 `json:"latency_tenths,omitempty"`
	// StdErr holds the standard error of throughput, of latency_mean, of offered_rate as its arrivals would vary, and of each figure that has a limit.
	StdErr map[Figure]float64 `json:"stderr,omitempty"`
	// ClientLag is the mean delay that this machine added to a request or to the reading of a reply.
	ClientLag *float64 `json:"client_lag,omitempty"`
	// ClientError is how far that may have moved the figures. It is nil if this machine kept up.
	ClientError *ClientError `json:"client_error,omitempty"`
	// ClientTooSlow says that this lag made the point invalid.
	ClientTooSlow bool `json:"client_too_slow,omitempty"`
	// ClientStall is the longest that bench itself did not run, if that could have changed a figure.
	ClientStall float64 `json:"client_stall,omitempty"`
	// ThinkMean is the mean pause before a request of a conversation.
	ThinkMean float64 `json:"think_mean,omitempty"`
	// OverlapMean is the part of LatencyMean in which a request ran beside another of its agent session.
	OverlapMean float64 `json:"overlap_mean,omitempty"`
	// Sent counts every request of the point, with warm-up and cool-down.
	Sent int `json:"sent,omitempty"`
	// GPU and Server are the telemetry of the point's windows, or nil where there was none.
	GPU    *GPUUsage    `json:"gpu,omitempty"`
	Server *ServerUsage `json:"server,omitempty"`
	// Windows says where the point's samples are: one window for each time it was measured.
	Windows []Window `json:"windows,omitempty"`
	// Classes holds the figures of each class of a mix. The point's own TTFT, TPOT and ITL cover the classes that stream.
	Classes []Point `json:"classes,omitempty"`
	// Repeats holds each repeat's own figures, when the sweep was run more than once.
	Repeats []Point `json:"repeats,omitempty"`
}

// LeastStall is far more than a busy scheduler delays a process that is ready to run.
const LeastStall = 200 * time.Millisecond

// Window is the measured stretch of one series of samples.
type Window struct {
	// Series names the samples in the run folder.
	Series string `json:"series"`
	// Origin is the moment from which Open, Close and each Sample.Start count.
	Origin time.Time `json:"origin"`
	Open   float64   `json:"open"`
	Close  float64   `json:"close"`
	// Relieved is when another series took the load over; zero if none did.
	Relieved float64 `json:"relieved,omitempty"`
	// CutShort says that the run was stopped during the window, which closes where the oldest unfinished request began.
	CutShort bool `json:"cut_short,omitempty"`
	// OpenLoop says that requests started on a schedule.
	OpenLoop bool `json:"open_loop,omitempty"`
	// Drains says that nothing was sent outside the window, as in a replay. Throughput then counts to the last reply.
	Drains bool `json:"drains,omitempty"`
	// Part says that the window is one phase or slice of its series, and Last that no other follows it. A request then counts
	// towards throughput where it ended, since its share of time would count waiting through a stall or a spike as work done.
	Part bool `json:"part,omitempty"`
	Last bool `json:"last,omitempty"`
	// Successes counts the measured ones. Typical is the geometric mean of their latencies, and TypicalError its relative error.
	Successes    int     `json:"successes,omitempty"`
	Typical      float64 `json:"typical_latency,omitempty"`
	TypicalError float64 `json:"typical_latency_error,omitempty"`
	// WakeLag is how late this process woke from its timers, past 2 ms, on average. Of several workers, it is the worst one's.
	WakeLag float64 `json:"wake_lag,omitempty"`
	// LongestLag is the latest that it woke.
	LongestLag float64 `json:"longest_lag,omitempty"`
	// LongestStall is the longest that it did not run at all, and Stalled the sum of such stops.
	LongestStall float64 `json:"longest_stall,omitempty"`
	Stalled      float64 `json:"stalled,omitempty"`
	// Workers counts the processes that shared the load, if there were several.
	Workers int `json:"workers,omitempty"`
	// LostWorker says which of them dropped out, and how. It makes the point invalid.
	LostWorker string `json:"lost_worker,omitempty"`
}

// StressAttempt is one round of the stress check. Failed requests count in its
// figures, at the time they took.
type StressAttempt struct {
	Requests      int                   `json:"requests"`
	Failed        int                   `json:"failed"`
	Errors        map[ErrorClass]int    `json:"errors"`
	ErrorExamples map[ErrorClass]string `json:"error_examples,omitempty"`
	// Percentiles has the keys "5", "10", "20" ... "90", "95" and "99".
	Percentiles map[string]float64 `json:"percentiles"`
	Mean        *float64           `json:"mean"`
	Passed      bool               `json:"passed"`
	// CutShort says that the run was stopped during the attempt, which then did not pass.
	CutShort bool `json:"cut_short,omitempty"`
	// SlowStart holds the times of the first requests, if each took far longer than any later one.
	SlowStart []float64 `json:"slow_start,omitempty"`
	// Series names the attempt's samples in the run folder.
	Series string `json:"series,omitempty"`
}

// Load is the point's batch size or rate.
func (p *Point) Load() float64 { return float64(p.BatchSize) + p.Rate }

// Label names the point, as in "batch size 4", "2.5 requests/s" or "phase 2 (20 requests/s)".
func (p *Point) Label() string {
	switch {
	case p.Phase > 0:
		return fmt.Sprintf("phase %d (%s)", p.Phase, p.LoadLabel())
	case p.Load() == 0:
		return "the whole run"
	}
	return p.LoadLabel()
}

// Subject names the point at the head of a sentence, in lower case.
func (p *Point) Subject() string {
	switch {
	case p.Phase > 0:
		return p.Label()
	case p.Load() == 0:
		return "the run"
	}
	return "the point at " + p.Label()
}

// LoadLabel names its load alone.
func (p *Point) LoadLabel() string {
	switch {
	case p.RateFrom != nil:
		return fmt.Sprintf("%.4g to %.4g requests/s", *p.RateFrom, p.Rate)
	case p.BatchSize == 0:
		return fmt.Sprintf("%.4g requests/s", p.Rate)
	case p.Sessions && p.BatchSize == 1:
		return "1 session"
	case p.Sessions:
		return fmt.Sprintf("%d sessions", p.BatchSize)
	}
	return fmt.Sprintf("batch size %d", p.BatchSize)
}
