package results

// Prediction is what a predicted record says besides its points. Its slo.interval is the range of its answer.
type Prediction struct {
	// Fits is false where the cards cannot serve the model. Problem then says why, and there are no points.
	Fits    bool   `json:"fits"`
	Problem string `json:"problem,omitempty"`
	// WeightBytes is the size of the weights, KVTokens what the KV cache holds, and LargestBatch how many whole requests that is.
	WeightBytes  int64 `json:"weight_bytes"`
	KVTokens     int64 `json:"kv_tokens"`
	LargestBatch int   `json:"largest_batch"`
	// Doubts are the ways in which the question lies beyond the measurements. Each widens the ranges.
	Doubts []string `json:"doubts,omitempty"`
	// CalibratedOn names the run that the constants were refitted on, and Distances how this question differs from it.
	CalibratedOn string   `json:"calibrated_on,omitempty"`
	Distances    []string `json:"distances,omitempty"`
}
