package results

// CapacityPlan is what it takes to serve a wanted rate. Only a report or a prediction that was given a rate has one.
type CapacityPlan struct {
	// WantedRate is in requests a second. Headroom is the share of each replica's throughput that is left unused.
	WantedRate float64 `json:"wanted_rate"`
	Headroom   float64 `json:"headroom"`
	Spares     int     `json:"spares"`
	// Problem says why there is no plan. The keys below are then absent.
	Problem string `json:"problem,omitempty"`
	// ReplicaRate is the requests a second that one replica is taken to serve, before headroom. Basis says what that is:
	// the lower end of the interval or of a prediction's range, an at_least (or its lower end), which makes each
	// count and cost an upper bound, or the bare answer of a run that has no interval.
	ReplicaRate float64 `json:"replica_rate,omitempty"`
	Basis       string  `json:"basis,omitempty"`
	// Replicas includes the spares. Cards is absent where the run does not say how many it had.
	Replicas int `json:"replicas,omitempty"`
	Cards    int `json:"cards,omitempty"`
	// MonthlyCost is that of 730 hours. The others are for a million output tokens: at the wanted rate, and with every replica as busy as at the answer.
	MonthlyCost    *float64 `json:"monthly_cost,omitempty"`
	CostAtRate     *float64 `json:"million_tokens_cost,omitempty"`
	CostAtFullLoad *float64 `json:"million_tokens_cost_at_full_load,omitempty"`
	// Unsteady says that the server's speed changed while it was measured, so the plan may not hold.
	Unsteady bool `json:"unsteady,omitempty"`
	// Rank counts from 1 among the runs of one origin, by cost, or by cards where none has a price. Plans that tie share it.
	// It is absent where the runs do not compare.
	Rank int `json:"rank,omitempty"`
}
