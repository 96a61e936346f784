package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"
)

var (
	goldenFolder, _ = filepath.Abs("testdata/golden")
	// varying are the keys whose values depend on the moment or the machine.
	varying = strings.Fields(`uid run_id branch candidate_run baseline_run timestamp us_pacific_date developer_uid time at started_at seconds load_seconds client bench_version go_version commit hidden
		uid namespace context warnings coded_warnings diagnoses throughput_3p7s slo percentiles mean slow_start engine_version command`)
	// ofPoint are the keys of a point that a short run always gives alike.
	ofPoint    = strings.Fields("batch_size rate requests failed valid input_tokens_mean output_tokens_mean token_source")
	unrepeated = regexp.MustCompile(`127\.0\.0\.1:\d+|-[0-9a-f]{24}\b|\b[a-z2-7]{26}\b`)
)

// golden FILE NAME compares a file with testdata/golden/NAME, apart from what differs between two runs. BENCH_UPDATE=1 stores it.
func goldenCommand(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if strings.HasSuffix(args[0], "record.json") {
		encoded, err := json.MarshalIndent(steadyPart(readJSON(ts, args[0]), ""), "", " ")
		ts.Check(err)
		text = string(encoded) + "\n"
	}
	for _, variable := range []string{"WORK", "AWS_ENDPOINT_URL", "INGRESS", "HF_ENDPOINT", "NS"} {
		if value := ts.Getenv(variable); value != "" {
			text = strings.ReplaceAll(text, value, "$"+variable)
		}
	}
	text = unrepeated.ReplaceAllString(text, "...")
	path := filepath.Join(goldenFolder, args[1])
	if os.Getenv("BENCH_UPDATE") != "" {
		ts.Check(os.WriteFile(path, []byte(text), 0o644))
	}
	want, err := os.ReadFile(path)
	ts.Check(err)
	if diff := cmp.Diff(string(want), text); diff != "" {
		ts.Fatalf("%s (-want +got):\n%s", args[1], diff)
	}
}

func steadyPart(value any, parent string) any {
	switch value := value.(type) {
	case []any:
		for i := range value {
			value[i] = steadyPart(value[i], parent)
		}
	case map[string]any:
		for key := range value {
			value[key] = steadyPart(value[key], key)
			if slices.Contains(varying, key) || (parent == "latencies" || parent == "rates") && !slices.Contains(ofPoint, key) {
				delete(value, key)
			}
		}
	}
	return value
}
