package results_test

import (
	"fmt"
	"log"

	"github.com/servebench/servebench/results"
)

func ExampleOpen() {
	run, err := results.Open("reference/smollm2-cpu.json")
	if err != nil {
		log.Fatal(err)
	}
	for _, point := range run.Record.Points() {
		fmt.Println(point.Label(), "is valid:", point.Valid)
	}
	// Output:
	// batch size 1 is valid: true
	// batch size 2 is valid: true
	// batch size 4 is valid: true
	// batch size 8 is valid: true
}

func ExampleLimits_Answer() {
	answer := results.Limits{results.MeanLatency: 3}.Answer([]results.Point{
		{BatchSize: 4, Valid: true, LatencyMean: new(2.0), Throughput: new(2.0)},
		{BatchSize: 12, Valid: true, LatencyMean: new(4.0), Throughput: new(3.0)},
	})
	fmt.Printf("%.2f requests/s at batch size %.0f\n", *answer.Throughput, *answer.BatchSize)
	// Output: 2.67 requests/s at batch size 8
}
