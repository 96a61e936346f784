package report_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/servebench/servebench/report"
	"github.com/servebench/servebench/results"
)

func ExampleOptions_Write() {
	run, err := results.Open("../results/reference/smollm2-cpu.json")
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "report")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	if err := (report.Options{WantedRate: 40}).Write(dir, run); err != nil {
		log.Print(err)
	}
	files, _ := filepath.Glob(filepath.Join(dir, "[lr]*"))
	for _, file := range files {
		fmt.Println(filepath.Base(file))
	}
	// Output:
	// latency.png
	// latency.svg
	// report.html
}
