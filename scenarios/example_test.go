package scenarios_test

import (
	"fmt"
	"log"

	"github.com/servebench/servebench/scenarios"
)

func ExampleLoad() {
	scenario, err := scenarios.Load("demo", scenarios.Override{Path: "sweep.slo", Value: "2s"})
	if err != nil {
		log.Fatal(err)
	}
	cells, err := scenario.Expand()
	if err != nil {
		log.Fatal(err)
	}
	for _, cell := range cells {
		fmt.Println(cell.Deploy.GPUs[0].Card, cell.Sweep.SLO)
	}
	// Output:
	// a6000 2s
	// a100 2s
	// h100 2s
}
