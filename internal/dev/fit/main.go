// Command fit makes the cost model's constants from measurements on real cards, and prints their error on models
// that the fit did not see. docs/accuracy.md credits the data, which are not part of this project.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"

	"github.com/servebench/servebench/internal/predict/cost"
)

func main() {
	dir := flag.String("data", filepath.Join(os.Getenv("BENCH_SHARED_DATA"), "gpu-measurements"), "folder with latency.csv, memory-h100.csv, models.json and configs/")
	write := flag.Bool("write", false, "write the constants into their packages; run it in the project's root")
	each := flag.Bool("rows", false, "print each row's number, measured and predicted latency, to compare with another predictor")
	flag.Parse()
	rows, err := readRows(*dir)
	if err != nil {
		log.Fatal(err)
	}
	without := leaveOut(rows, func(r *row) string { return r.model })
	for i, r := range rows {
		if *each && r.judged() {
			fmt.Println(i, r.Latency, without[r.model].Steady(&r.deployment, r.Load).Latency)
		}
	}
	check(rows, without).print(os.Stdout)
	accounts, err := readAccounts(*dir)
	if err != nil {
		log.Fatal(err)
	}
	checkMemory(accounts).print(os.Stdout)
	model, reserved := rounded(describe(fit(rows), rows, without)), fitWorkspace(accounts)
	for i := range reserved {
		round(&reserved[i])
	}
	emit(*write, "internal/predict/cost/fitted.json", model)
	emit(*write, "internal/predict/workspace/fitted.json", reserved)
	emit(*write, "internal/sim/pages.json", fitPages(model.Constants, os.Stdout))
}

func emit(write bool, path string, constants any) {
	text, _ := json.MarshalIndent(constants, "", "  ") // numbers and names
	if !write {
		fmt.Println(path, string(text))
	} else if err := os.WriteFile(path, append(text, '\n'), 0o644); err != nil {
		log.Fatal(err)
	}
}

func round(value *float64) {
	*value, _ = strconv.ParseFloat(strconv.FormatFloat(*value, 'g', 3, 64), 64)
}

// rounded keeps the digits that the data support, and that every processor agrees on.
func rounded(m cost.Model) cost.Model {
	for _, value := range append(m.Constants.Values(), &m.DenseError, &m.SparseError, &m.TTFTError, &m.Evidence.LeastParameters) {
		round(value)
	}
	return m
}
