package results

import "time"

// GPUUsage is what the cards did inside a point's windows. Memory, power and energy are sums over the
// cards, the temperature is the hottest card's, and the rest are means. A figure is nil unless every card gave it.
type GPUUsage struct {
	// Source is "nvml", "dcgm" or "simulated".
	Source string `json:"source"`
	Cards  int    `json:"cards"`
	// Readings is how many of each card lay inside the point's windows.
	Readings int `json:"readings,omitempty"`
	// Utilization is the share of time with any kernel running, which is not a share of the card's capacity.
	Utilization *float64 `json:"utilization"`
	// MemoryActivity is the share of time in which memory was read or written.
	MemoryActivity *float64 `json:"memory_activity"`
	MemoryBytesMax *float64 `json:"memory_bytes_max"`
	// PowerWatts is the mean: from the energy counter where there is one, else from readings of power.
	PowerWatts   *float64 `json:"power_watts"`
	EnergyJoules *float64 `json:"energy_joules"`
	// JoulesPerRequest and JoulesPerOutputToken divide PowerWatts by the point's rates.
	JoulesPerRequest     *float64 `json:"joules_per_request"`
	JoulesPerOutputToken *float64 `json:"joules_per_output_token"`
	SMClockMHz           *float64 `json:"sm_clock_mhz"`
	MemoryClockMHz       *float64 `json:"memory_clock_mhz"`
	CelsiusMax           *float64 `json:"celsius_max"`
	// Throttled is the share of readings in which the most affected card was held back.
	Throttled *float64 `json:"throttled"`
	// Slowed is the part of that for heat or by the hardware, and not the power cap.
	Slowed *float64 `json:"slowed"`
	// ThrottleReasons holds any of "power", "thermal" and "hardware".
	ThrottleReasons []string `json:"throttle_reasons,omitempty"`
}

// ServerUsage is what the engine's own metrics said inside a point's windows. Requests and
// preemptions are sums over the replicas. A figure is nil unless every replica gave it.
type ServerUsage struct {
	// Engine is "vllm", "sglang" or "llamacpp", by the names of the metrics.
	Engine   string `json:"engine"`
	Replicas int    `json:"replicas"`
	// Engines count each choice of a request as one running or waiting request.
	RunningMean *float64 `json:"running_mean"`
	WaitingMean *float64 `json:"waiting_mean"`
	// RunningMax is the largest batch, and WaitingMax the longest queue, of any one replica.
	RunningMax *float64 `json:"running_max"`
	WaitingMax *float64 `json:"waiting_max"`
	// KVUseMean is a share of the KV cache, averaged over the replicas, and KVUseMax the fullest replica's peak.
	KVUseMean   *float64 `json:"kv_use_mean"`
	KVUseMax    *float64 `json:"kv_use_max"`
	Preemptions *float64 `json:"preemptions"`
	// KVTokens is how many tokens the KV caches hold.
	KVTokens *float64 `json:"kv_tokens,omitempty"`
	// PrefixHitRate is the share of the prompt tokens looked up that the prefix cache held.
	PrefixHitRate *float64 `json:"prefix_hit_rate"`
	// PrefixBlock is the number of tokens that the prefix cache shares as one, and zero if that cache is off.
	PrefixBlock *float64 `json:"prefix_block,omitempty"`
	// Speculates says that the engine uses speculative decoding, even if it found nothing to draft.
	Speculates bool `json:"speculates,omitempty"`
	// AcceptanceLength is the mean number of tokens that a step of speculative decoding yields: 1 + accepted tokens / drafts.
	AcceptanceLength *float64 `json:"acceptance_length,omitempty"`
	// AcceptanceRate is the share of the drafted tokens that were accepted.
	AcceptanceRate *float64 `json:"acceptance_rate,omitempty"`

	// These are the engine's own means, in seconds, over each choice of the measured requests and of those that ran beside them.
	TTFTMean    *float64 `json:"ttft_mean"`
	TPOTMean    *float64 `json:"tpot_mean"`
	QueueMean   *float64 `json:"queue_mean"`
	LatencyMean *float64 `json:"latency_mean"`
	// Compared holds ttft_mean, tpot_mean and latency_mean where both sides timed the same requests.
	Compared map[Figure]Comparison `json:"compared,omitempty"`
}

// Comparison is one mean by the engine's clock and by ours, in seconds. Both cover the warm-up too, so no window's edge parts them.
type Comparison struct {
	Engine float64 `json:"engine"`
	Client float64 `json:"client"`
	// Doubt is the most that requests which only one side timed can explain.
	Doubt float64 `json:"doubt"`
}

// Total is a sum of times, and how many they are.
type Total struct {
	Seconds float64 `json:"seconds"`
	Count   float64 `json:"count"`
}

// Reading is the state of one card or one replica at a moment. Exactly one of GPU and Server is set.
type Reading struct {
	// Time is when the values were read, by the clock of Window.Origin.
	Time time.Time `json:"time"`
	// Source is a GPUUsage.Source or a ServerUsage.Engine.
	Source string `json:"source"`
	// Age is how many seconds before Time the values may reach back: drivers average, dcgm-exporter stores, and an engine takes time to answer.
	Age    float64        `json:"age,omitempty"`
	GPU    *GPUReading    `json:"gpu,omitempty"`
	Server *ServerReading `json:"server,omitempty"`
}

// GPUReading is one card's state, in the units of GPUUsage. What the card did not give is nil.
type GPUReading struct {
	UUID           string   `json:"uuid"`
	Utilization    *float64 `json:"utilization,omitempty"`
	MemoryActivity *float64 `json:"memory_activity,omitempty"`
	MemoryBytes    *float64 `json:"memory_bytes,omitempty"`
	PowerWatts     *float64 `json:"power_watts,omitempty"`
	// EnergyJoules is a counter: only differences mean anything.
	EnergyJoules   *float64 `json:"energy_joules,omitempty"`
	SMClockMHz     *float64 `json:"sm_clock_mhz,omitempty"`
	MemoryClockMHz *float64 `json:"memory_clock_mhz,omitempty"`
	Celsius        *float64 `json:"celsius,omitempty"`
	// ClockEvents is NVML's mask of the reasons why the clocks are below their highest.
	ClockEvents *uint64 `json:"clock_events,omitempty"`
}

// ServerReading is one replica's state, in the units of ServerUsage. What the engine did not give is nil.
type ServerReading struct {
	// Replica counts from 0.
	Replica     int      `json:"replica"`
	Running     *float64 `json:"running,omitempty"`
	Waiting     *float64 `json:"waiting,omitempty"`
	KVUse       *float64 `json:"kv_use,omitempty"`
	KVTokens    *float64 `json:"kv_tokens,omitempty"`
	PrefixBlock *float64 `json:"prefix_block,omitempty"`
	// WasAway says that the engine could not be reached since the reading before, so it may have restarted.
	WasAway bool `json:"was_away,omitempty"`
	// These two come from an engine that does not count its drafts.
	AcceptanceLength *float64 `json:"acceptance_length,omitempty"`
	AcceptanceRate   *float64 `json:"acceptance_rate,omitempty"`
	// The rest are counters, which start again when the engine does.
	OutputTokens   *float64 `json:"output_tokens,omitempty"`
	Preemptions    *float64 `json:"preemptions,omitempty"`
	PrefixHits     *float64 `json:"prefix_hits,omitempty"`
	PrefixQueries  *float64 `json:"prefix_queries,omitempty"`
	Drafts         *float64 `json:"drafts,omitempty"`
	DraftTokens    *float64 `json:"draft_tokens,omitempty"`
	AcceptedTokens *float64 `json:"accepted_tokens,omitempty"`
	TTFT           *Total   `json:"ttft,omitempty"`
	Queue          *Total   `json:"queue,omitempty"`
	Latency        *Total   `json:"latency,omitempty"`
	// TPOT counts replies, and TokenGaps tokens.
	TPOT      *Total `json:"tpot,omitempty"`
	TokenGaps *Total `json:"token_gaps,omitempty"`
}
