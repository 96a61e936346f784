package results

import (
	"encoding/json"
	"testing"
)

func FuzzDecodeRecord(f *testing.F) {
	f.Add(`{"format": 1, "slo": {"limit": 3.7}, "latencies": [{"batch_size": 1, "throughput": 1, "latency_mean": 1, "valid": true},
		{"batch_size": 5, "throughput": 1.2, "latency_mean": 4, "valid": true, "repeats": [{}]}], "stress": [{}]}`)
	f.Add(`{"format": 2, "latencies": "new"}`)
	f.Fuzz(func(t *testing.T, text string) {
		var record Record
		if decodeRecord([]byte(text), &record) != nil {
			return
		}
		saved, err := json.Marshal(record)
		if err != nil || decodeRecord(saved, new(Record)) != nil {
			t.Fatalf("it was opened, and cannot be saved and opened again: %v", err)
		}
		record.Derive()
		record.SetWarnings(record.StoredNotes())
	})
}
