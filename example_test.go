package servebench_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/servebench/servebench"
	"github.com/servebench/servebench/scenarios"
)

func Example() {
	// The shipped demo, cut down to one simulated GPU and a few short requests.
	scenario, err := servebench.Load("demo",
		scenarios.Override{Path: "deploy.gpus", Value: "h100"},
		scenarios.Override{Path: "generation_params.max_output_tokens", Value: "8"},
		scenarios.Override{Path: "sweep.batch_sizes", Value: "1,4"},
		scenarios.Override{Path: "sweep.requests", Value: "8"},
	)
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "runs")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	runs, err := servebench.Options{Dir: dir}.Run(context.Background(), scenario)
	if err != nil {
		log.Print(err)
	}
	fmt.Println(servebench.OutcomeOf(err))
	for _, run := range runs {
		for _, point := range run.Record.Points() {
			fmt.Printf("%s: %d requests, %d failed\n", point.Label(), point.Requests, point.Failed)
		}
	}
	// Output:
	// passed
	// batch size 1: 8 requests, 0 failed
	// batch size 4: 8 requests, 0 failed
}

func ExampleOutcomeOf() {
	_, err := servebench.Load("demo", scenarios.Override{Path: "sweep.slo", Value: "soon"})
	fmt.Println(servebench.OutcomeOf(err))
	// Output: bad_input
}
