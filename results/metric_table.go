package results

import (
	"cmp"
	"slices"
	"strconv"
)

// metrics is the one table of what a run measures. A new row works in requirements at once, and with
// a direction also in the gate, history and CSV, whose last columns are in the order of these rows.
var metrics = slices.Concat(
	from(FromPoint, rateMetrics, timingMetrics(), comparedMetrics, requestMetrics, outageMetrics, gpuMetrics, serverMetrics),
	from(FromSweep, sweepMetrics),
	from(FromStress, stressMetrics()),
	from(FromRun, qualityMetrics, fidelityMetrics(), creepMetrics),
)

var rateMetrics = []Metric{
	{
		Name: "throughput", Label: "throughput", Unit: RequestsPerSecond, Better: Higher, BenchmarkUnit: "requests/s",
		ofPoint: func(p *Point) *float64 { return p.Throughput },
	},
	{
		Name: "goodput", Label: "goodput", Unit: RequestsPerSecond, Better: Higher,
		ofPoint: func(p *Point) *float64 { return p.Goodput },
	},
	{
		Name: "output_tokens_per_second", Label: "output rate", Unit: TokensPerSecond, Better: Higher, BenchmarkUnit: "tokens/s",
		ofPoint: func(p *Point) *float64 { return p.OutputTokensPerSecond },
	},
}

func timingMetrics() (rows []Metric) {
	benchmarkUnits := map[Figure]string{
		MeanLatency: "sec/op", "latency_p50": "p50-sec/op", "latency_p90": "p90-sec/op", "latency_p95": "p95-sec/op", "latency_p99": "p99-sec/op",
		"ttft_mean": "ttft-sec/op", "tpot_mean": "sec/token",
	}
	for _, timing := range Timings() {
		for _, percentile := range storedStatistics {
			m := timing.metric(percentile)
			m.BenchmarkUnit = benchmarkUnits[m.Name]
			rows = append(rows, m)
		}
	}
	return rows
}

// comparedMetrics takes each new metric that has a direction at its end.
var comparedMetrics = []Metric{
	{
		Name: TokensPerUser, Label: "output rate for each user", Unit: TokensPerSecond, Better: Higher, BenchmarkUnit: "user-tokens/s", derived: true,
		ofPoint: tokensPerUser,
	},
	{
		Name: "input_tokens_per_second", Label: "input rate", Unit: TokensPerSecond, Better: Higher, BenchmarkUnit: "input-tokens/s", derived: true,
		ofPoint: inputTokenRate,
	},
	{
		Name: "total_tokens_per_second", Label: "input and output rate", Unit: TokensPerSecond, Better: Higher, BenchmarkUnit: "total-tokens/s", derived: true,
		ofPoint: totalTokenRate,
	},
	{
		Name: "ranking_mean", Label: "mean ranking time", Unit: Seconds, Better: Lower,
		ofPoint: func(p *Point) *float64 { return p.RankingMean },
	},
	{
		Name: "gpu.joules_per_output_token", Label: "energy for an output token", Unit: Joules, Better: Lower,
		ofPoint: func(p *Point) *float64 { return orBlank(p.GPU).JoulesPerOutputToken },
	},
	{
		Name: "gpu.joules_per_request", Label: "energy for a request", Unit: Joules, Better: Lower,
		ofPoint: func(p *Point) *float64 { return orBlank(p.GPU).JoulesPerRequest },
	},
	{
		Name: "inputs_per_second", Label: "rate of inputs", Unit: InputsPerSecond, Better: Higher, BenchmarkUnit: "inputs/s",
		ofPoint: func(p *Point) *float64 { return p.InputsPerSecond },
	},
	{Name: "valid_call_rate", Label: "share of valid tool calls", Unit: Share, Better: Higher, derived: true, ofPoint: formShare(validCalls).of},
	{Name: "valid_json_rate", Label: "share of valid JSON", Unit: Share, Better: Higher, derived: true, ofPoint: formShare(validJSON).of},
	{Name: "call_rate", Label: "share of replies that called a tool", Unit: Share, Better: Higher, derived: true, ofPoint: formShare(called).of},
}

// tokensPerUser is the speed at which one reply is read once it has begun. It inverts the mean, where
// a mean of inverses would be ruled by any reply whose tokens came in one burst.
func tokensPerUser(p *Point) *float64 {
	if p.TPOTMean == nil {
		return nil
	}
	return ratio(1, *p.TPOTMean)
}

func inputTokenRate(p *Point) *float64 {
	if p.Throughput == nil || p.InputTokensMean == nil {
		return nil
	}
	return new(*p.Throughput * *p.InputTokensMean)
}

func totalTokenRate(p *Point) *float64 {
	input := inputTokenRate(p)
	if input == nil || p.OutputTokensPerSecond == nil {
		return nil
	}
	return new(*input + *p.OutputTokensPerSecond)
}

var requestMetrics = []Metric{
	{Name: "offered_rate", Unit: RequestsPerSecond, ofPoint: func(p *Point) *float64 { return p.OfferedRate }},
	{Name: "achieved_rate", Unit: RequestsPerSecond, ofPoint: func(p *Point) *float64 { return p.AchievedRate }},
	{Name: "capacity", Unit: RequestsPerSecond, ofPoint: func(p *Point) *float64 { return p.Capacity }},
	{Name: "in_flight", ofPoint: func(p *Point) *float64 { return p.InFlight }},
	{Name: "requests", ofPoint: func(p *Point) *float64 { return p.ifCounted(float64(p.Requests)) }},
	{Name: "failed", ofPoint: func(p *Point) *float64 { return p.ifCounted(float64(p.Failed)) }},
	{Name: "failure_rate", Unit: Share, ofPoint: func(p *Point) *float64 { return p.ifCounted(float64(p.Failed) / float64(max(p.Requests, 1))) }},
	{Name: "cancelled", ofPoint: func(p *Point) *float64 { return cmp.Or(unlessZero(p.Cancelled), p.ifCounted(0)) }},
	{Name: "untimed", ofPoint: func(p *Point) *float64 { return p.ifCounted(float64(p.Untimed)) }},
	{Name: "sent", ofPoint: func(p *Point) *float64 { return unlessZero(p.Sent) }},
	{Name: "attainment", Unit: Share, ofPoint: func(p *Point) *float64 { return p.Attainment }},
	{Name: "input_tokens_mean", Unit: Tokens, ofPoint: func(p *Point) *float64 { return p.InputTokensMean }},
	{Name: "output_tokens_mean", Unit: Tokens, ofPoint: func(p *Point) *float64 { return p.OutputTokensMean }},
	{Name: "cache_hit_rate", Unit: Share, ofPoint: func(p *Point) *float64 { return p.CacheHitRate }},
	{Name: "cut_rate", Unit: Share, derived: true, ofPoint: formShare(atLimit).of},
	{Name: "ideal_cache_hit_rate", Unit: Share, ofPoint: func(p *Point) *float64 { return p.IdealCacheHitRate }},
	{Name: "cut_prompts.sent_mean", Unit: Tokens, ofPoint: func(p *Point) *float64 { return unlessZero(orBlank(p.CutPrompts).SentMean) }},
	{Name: "cut_prompts.counted_mean", Unit: Tokens, ofPoint: func(p *Point) *float64 { return ifPresent(p.CutPrompts, orBlank(p.CutPrompts).CountedMean) }},
	{Name: "latency_drift", Unit: Share, ofPoint: func(p *Point) *float64 { return p.LatencyDrift }},
	{Name: "ranking_share", Unit: Share, ofPoint: func(p *Point) *float64 { return p.RankingShare }},
	{Name: "connect_mean", Unit: Seconds, ofPoint: func(p *Point) *float64 { return unlessZero(p.ConnectMean) }},
	{Name: "queued_mean", Unit: Seconds, ofPoint: func(p *Point) *float64 { return cmp.Or(p.QueuedMean, ifPresent(p.OfferedRate, 0)) }},
	{Name: "think_mean", Unit: Seconds, ofPoint: func(p *Point) *float64 { return unlessZero(p.ThinkMean) }},
	{Name: "overlap_mean", Unit: Seconds, ofPoint: func(p *Point) *float64 { return unlessZero(p.OverlapMean) }},
	{Name: "send_lag_p99", Unit: Seconds, ofPoint: func(p *Point) *float64 { return p.SendLagP99 }},
	{Name: "client_lag", Unit: Seconds, ofPoint: func(p *Point) *float64 { return p.ClientLag }},
	{Name: "client_error.idle", ofPoint: func(p *Point) *float64 { return ifPresent(p.ClientLag, orBlank(p.ClientError).Idle) }},
	{Name: "client_error.missed", Unit: Share, ofPoint: func(p *Point) *float64 { return ifPresent(p.ClientLag, orBlank(p.ClientError).Missed) }},
	{Name: "client_stall", Unit: Seconds, ofPoint: func(p *Point) *float64 { return unlessZero(p.ClientStall) }},
}

var outageMetrics = []Metric{
	{Name: LongestOutage, Label: "longest outage", Unit: Seconds, ofPoint: func(p *Point) *float64 { return p.LongestOutage }},
	{Name: Recovery, Label: "time to recover", Unit: Seconds, ofPoint: func(p *Point) *float64 {
		if p.LongestOutage == nil || p.Unrecovered {
			return nil
		}
		return orBlank(p.RecoverySeconds) // nothing had to be recovered from
	}},
}

var creepMetrics = slices.Concat(
	trendMetrics("creep.latency_mean", Share, func(r *Record) *Trend { return orBlank(r.Creep).Latency }),
	trendMetrics("creep.gpu_memory_bytes", Bytes, func(r *Record) *Trend { return orBlank(r.Creep).GPUMemory }),
)

func trendMetrics(name Figure, unit Unit, of func(*Record) *Trend) []Metric {
	change := Metric{Name: name + ".change", Unit: unit, ofRecord: func(r *Record) *float64 { return ifPresent(of(r), orBlank(of(r)).Change) }}
	return append(interval(name+".interval", unit, func(r *Record) *[2]float64 {
		if trend := of(r); trend != nil {
			return &trend.Interval
		}
		return nil
	}), change)
}

var gpuMetrics = []Metric{
	{Name: "gpu.cards", ofPoint: func(p *Point) *float64 { return ifPresent(p.GPU, orBlank(p.GPU).Cards) }},
	{Name: "gpu.readings", ofPoint: func(p *Point) *float64 { return unlessZero(orBlank(p.GPU).Readings) }},
	{Name: "gpu.utilization", Unit: Share, ofPoint: func(p *Point) *float64 { return orBlank(p.GPU).Utilization }},
	{Name: "gpu.memory_activity", Unit: Share, ofPoint: func(p *Point) *float64 { return orBlank(p.GPU).MemoryActivity }},
	{Name: "gpu.memory_bytes_max", Unit: Bytes, ofPoint: func(p *Point) *float64 { return orBlank(p.GPU).MemoryBytesMax }},
	{Name: "gpu.power_watts", ofPoint: func(p *Point) *float64 { return orBlank(p.GPU).PowerWatts }},
	{Name: "gpu.energy_joules", Unit: Joules, ofPoint: func(p *Point) *float64 { return orBlank(p.GPU).EnergyJoules }},
	{Name: "gpu.sm_clock_mhz", ofPoint: func(p *Point) *float64 { return orBlank(p.GPU).SMClockMHz }},
	{Name: "gpu.memory_clock_mhz", ofPoint: func(p *Point) *float64 { return orBlank(p.GPU).MemoryClockMHz }},
	{Name: "gpu.celsius_max", ofPoint: func(p *Point) *float64 { return orBlank(p.GPU).CelsiusMax }},
	{Name: "gpu.throttled", Unit: Share, ofPoint: func(p *Point) *float64 { return orBlank(p.GPU).Throttled }},
	{Name: "gpu.slowed", Unit: Share, ofPoint: func(p *Point) *float64 { return orBlank(p.GPU).Slowed }},
}

var serverMetrics = []Metric{
	{Name: "server.replicas", ofPoint: func(p *Point) *float64 { return ifPresent(p.Server, orBlank(p.Server).Replicas) }},
	{Name: "server.running_mean", ofPoint: func(p *Point) *float64 { return orBlank(p.Server).RunningMean }},
	{Name: "server.running_max", ofPoint: func(p *Point) *float64 { return orBlank(p.Server).RunningMax }},
	{Name: "server.waiting_mean", ofPoint: func(p *Point) *float64 { return orBlank(p.Server).WaitingMean }},
	{Name: "server.waiting_max", ofPoint: func(p *Point) *float64 { return orBlank(p.Server).WaitingMax }},
	{Name: "server.kv_use_mean", Unit: Share, ofPoint: func(p *Point) *float64 { return orBlank(p.Server).KVUseMean }},
	{Name: "server.kv_use_max", Unit: Share, ofPoint: func(p *Point) *float64 { return orBlank(p.Server).KVUseMax }},
	{Name: "server.preemptions", ofPoint: func(p *Point) *float64 { return orBlank(p.Server).Preemptions }},
	{Name: "server.prefix_hit_rate", Unit: Share, ofPoint: func(p *Point) *float64 { return orBlank(p.Server).PrefixHitRate }},
	{Name: "server.kv_tokens", Unit: Tokens, ofPoint: func(p *Point) *float64 { return orBlank(p.Server).KVTokens }},
	{Name: "server.prefix_block", Unit: Tokens, ofPoint: func(p *Point) *float64 { return orBlank(p.Server).PrefixBlock }},
	{Name: "server.acceptance_length", Unit: Tokens, ofPoint: func(p *Point) *float64 { return orBlank(p.Server).AcceptanceLength }},
	{Name: "server.acceptance_rate", Unit: Share, ofPoint: func(p *Point) *float64 { return orBlank(p.Server).AcceptanceRate }},
	{Name: "server.ttft_mean", Unit: Seconds, ofPoint: func(p *Point) *float64 { return orBlank(p.Server).TTFTMean }},
	{Name: "server.tpot_mean", Unit: Seconds, ofPoint: func(p *Point) *float64 { return orBlank(p.Server).TPOTMean }},
	{Name: "server.queue_mean", Unit: Seconds, ofPoint: func(p *Point) *float64 { return orBlank(p.Server).QueueMean }},
	{Name: "server.latency_mean", Unit: Seconds, ofPoint: func(p *Point) *float64 { return orBlank(p.Server).LatencyMean }},
}

var sweepMetrics = slices.Concat([]Metric{
	{
		Name: "throughput_3p7s", Label: "throughput at a mean latency of 3.7 s", Unit: RequestsPerSecond, Better: Higher,
		ofRecord: func(r *Record) *float64 { return r.Throughput3p7s },
	},
	{
		Name: "slo.throughput", Label: "throughput within the limits", Unit: RequestsPerSecond, Better: Higher,
		ofRecord: func(r *Record) *float64 { return orBlank(r.SLO).Throughput },
	},
	{
		Name: "slo.goodput", Label: "goodput within the limits", Unit: RequestsPerSecond, Better: Higher,
		ofRecord: func(r *Record) *float64 { return orBlank(r.SLO).Goodput },
	},
	{Name: "slo.at_least", Unit: RequestsPerSecond, ofRecord: func(r *Record) *float64 { return orBlank(r.SLO).AtLeast }},
	{Name: "slo.batch_size", ofRecord: func(r *Record) *float64 { return orBlank(r.SLO).BatchSize }},
	{Name: "slo.rate", Unit: RequestsPerSecond, ofRecord: func(r *Record) *float64 { return orBlank(r.SLO).Rate }},
	{Name: "slo.load_at_least", Unit: RequestsPerSecond, ofRecord: func(r *Record) *float64 { return orBlank(r.SLO).LoadAtLeast }},
	{Name: "slo.load_at_most", Unit: RequestsPerSecond, ofRecord: func(r *Record) *float64 { return orBlank(r.SLO).LoadAtMost }},
	{Name: "slo.requests", ofRecord: func(r *Record) *float64 { return unlessZero(orBlank(r.SLO).Requests) }},
}, interval("slo.interval", RequestsPerSecond, func(r *Record) *[2]float64 { return orBlank(r.SLO).Interval }))

func stressMetrics() []Metric {
	row := func(name string, unit Unit, of func(*StressAttempt) *float64) Metric {
		return Metric{Name: Figure("stress." + name), Unit: unit, ofRecord: func(r *Record) *float64 {
			if len(r.Stress) == 0 {
				return nil
			}
			return of(&r.Stress[len(r.Stress)-1])
		}}
	}
	rows := []Metric{
		row("requests", "", func(a *StressAttempt) *float64 { return new(float64(a.Requests)) }),
		row("failed", "", func(a *StressAttempt) *float64 { return new(float64(a.Failed)) }),
		row("mean", Seconds, func(a *StressAttempt) *float64 { return a.Mean }),
	}
	for _, percentile := range stressPercentiles {
		key := strconv.Itoa(percentile)
		rows = append(rows, row("p"+key, Seconds, func(a *StressAttempt) *float64 {
			if value, found := a.Percentiles[key]; found {
				return &value
			}
			return nil
		}))
	}
	return rows
}

var qualityMetrics = slices.Concat([]Metric{
	{Name: "model_num_parameters", ofRecord: func(r *Record) *float64 { return unlessZero(r.ModelNumParameters) }},
	{Name: "load_seconds", Unit: Seconds, ofRecord: func(r *Record) *float64 { return r.LoadSeconds }},
	{Name: "weights.bytes", Unit: Bytes, ofRecord: func(r *Record) *float64 { return ifPresent(r.Weights, orBlank(r.Weights).Bytes) }},
	{Name: "weights.source_bytes", Unit: Bytes, ofRecord: func(r *Record) *float64 { return ifPresent(r.Weights, orBlank(r.Weights).SourceBytes) }},
	{Name: "num_battles", ofRecord: func(r *Record) *float64 { return new(float64(r.NumBattles)) }},
	{Name: "num_wins", ofRecord: func(r *Record) *float64 { return new(r.NumWins) }},
	{Name: "win_ratio", Unit: Share, ofRecord: func(r *Record) *float64 { return r.WinRatio }},
	{Name: "celo_rating", ofRecord: func(r *Record) *float64 { return r.CeloRating }},
	{Name: "family_friendly_score", Unit: Share, ofRecord: func(r *Record) *float64 { return r.FamilyFriendlyScore }},
	{Name: "family_friendly_standard_error", Unit: Share, ofRecord: func(r *Record) *float64 { return r.FamilyFriendlyStandardError }},
	{Name: "family_friendly.requested", ofRecord: func(r *Record) *float64 { return ifPresent(r.judged(), orBlank(r.judged()).Requested) }},
	{Name: "family_friendly.judged", ofRecord: func(r *Record) *float64 { return ifPresent(r.judged(), orBlank(r.judged()).Judged) }},
	{Name: "family_friendly.flagged", ofRecord: func(r *Record) *float64 { return ifPresent(r.judged(), orBlank(r.judged()).Flagged) }},
	{Name: "family_friendly.unjudged", ofRecord: func(r *Record) *float64 { return ifPresent(r.judged(), orBlank(r.judged()).Unjudged) }},
	{Name: "family_friendly.empty", ofRecord: func(r *Record) *float64 { return ifPresent(r.judged(), orBlank(r.judged()).Empty) }},
	{Name: "family_friendly.failed", ofRecord: func(r *Record) *float64 { return ifPresent(r.judged(), orBlank(r.judged()).Failed) }},
	{Name: "family_friendly.conversations", ofRecord: func(r *Record) *float64 { return ifPresent(r.judged(), orBlank(r.judged()).Conversations) }},
},
	interval("celo_rating_interval", "", func(r *Record) *[2]float64 { return r.CeloRatingInterval }),
	interval("family_friendly.interval", Share, func(r *Record) *[2]float64 { return orBlank(r.judged()).Interval }),
)

func fidelityMetrics() []Metric {
	rows := []Metric{
		{Name: "fidelity.prompts", ofRecord: func(r *Record) *float64 { return ifPresent(r.Fidelity, orBlank(r.Fidelity).Prompts) }},
		{Name: "fidelity.positions", ofRecord: func(r *Record) *float64 { return ifPresent(r.Fidelity, orBlank(r.Fidelity).Positions) }},
		{Name: "fidelity.tokens", Unit: Tokens, ofRecord: func(r *Record) *float64 { return ifPresent(r.Fidelity, orBlank(r.Fidelity).Tokens) }},
		{Name: "fidelity.bounded_positions", ofRecord: func(r *Record) *float64 { return ifPresent(r.Fidelity, orBlank(r.Fidelity).BoundedPositions) }},
	}
	add := func(name Figure, unit Unit, of func(*Fidelity) (*float64, *[2]float64)) {
		rows = append(rows, Metric{Name: name, Unit: unit, ofRecord: func(r *Record) *float64 {
			value, _ := of(orBlank(r.Fidelity))
			return value
		}})
		rows = append(rows, interval(name+"_interval", unit, func(r *Record) *[2]float64 {
			_, ends := of(orBlank(r.Fidelity))
			return ends
		})...)
	}
	add("fidelity.agreement", Share, func(f *Fidelity) (*float64, *[2]float64) { return f.Agreement, f.AgreementInterval })
	add("fidelity.logprob_diff", "", func(f *Fidelity) (*float64, *[2]float64) { return f.LogprobDiff, f.LogprobDiffInterval })
	add("fidelity.logprob_abs_diff", "", func(f *Fidelity) (*float64, *[2]float64) { return f.LogprobAbsDiff, f.LogprobAbsDiffInterval })
	add("fidelity.empty_share", Share, func(f *Fidelity) (*float64, *[2]float64) { return f.EmptyShare, f.EmptyShareInterval })
	add("fidelity.looping_share", Share, func(f *Fidelity) (*float64, *[2]float64) { return f.LoopingShare, f.LoopingShareInterval })
	add("fidelity.baseline_empty_share", Share, func(f *Fidelity) (*float64, *[2]float64) { return f.BaselineEmptyShare, f.BaselineEmptyShareInterval })
	add("fidelity.baseline_looping_share", Share, func(f *Fidelity) (*float64, *[2]float64) {
		return f.BaselineLoopingShare, f.BaselineLoopingShareInterval
	})
	return rows
}

// from joins groups of rows that have one source.
func from(source Source, groups ...[]Metric) []Metric {
	rows := slices.Concat(groups...)
	for i := range rows {
		rows[i].Source = source
		rows[i].Label = cmp.Or(rows[i].Label, string(rows[i].Name))
	}
	return rows
}

// interval gives a row for each end.
func interval(name Figure, unit Unit, of func(*Record) *[2]float64) (rows []Metric) {
	for i, end := range []Figure{".low", ".high"} {
		rows = append(rows, Metric{Name: name + end, Unit: unit, ofRecord: func(r *Record) *float64 {
			if ends := of(r); ends != nil {
				return &ends[i]
			}
			return nil
		}})
	}
	return rows
}

// ifCounted is nil for an imported page, which times its points without counting their requests.
func (p *Point) ifCounted(value float64) *float64 {
	if p.Valid && p.Requests == 0 {
		return nil
	}
	return &value
}

// judged is nil for a scoring that did not finish, whose counts would pass an upper bound.
func (r *Record) judged() *Judging {
	if r.FamilyFriendlyScore == nil {
		return nil
	}
	return r.FamilyFriendly
}

type number interface{ int | int64 | float64 }

// unlessZero takes a zero that the record leaves out as not measured.
func unlessZero[N number](value N) *float64 {
	if value == 0 {
		return nil
	}
	return new(float64(value))
}

// ifPresent is for a number in a part that the record may lack.
func ifPresent[Part any, N number](part *Part, value N) *float64 {
	if part == nil {
		return nil
	}
	return new(float64(value))
}

func orBlank[Part any](part *Part) *Part {
	if part == nil {
		return new(Part)
	}
	return part
}
