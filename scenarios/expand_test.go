package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func summarize(cells []*Scenario) (lines []string) {
	for _, c := range cells {
		card := c.Deploy.GPUs[0]
		lines = append(lines, fmt.Sprint(c.Variants, " ", card.Count, "x", card.Card, " ", c.Quantize.Mode, " ",
			c.GenerationParams.MaxInputTokens, " ", c.Sweep.BatchSizes, " ", c.Sweep.SLO, " ", len(card.Set)))
	}
	return lines
}

func TestExpand(t *testing.T) {
	s := mustLoad(t, "testdata/cluster.yaml")
	cells := mustExpand(t, s)
	same(t, summarize(cells), []string{
		"[{long []}] 1xa6000 none 2048 [1 3 5] 6s 0",
		"[{long []}] 2xh100 none 2048 [1 8] 2s 0",
		"[{fp8 []}] 1xa6000 fp8 1024 [1 3 5] 3.7s 0",
		"[{fp8 []}] 2xh100 fp8 1024 [1 8] 2s 0",
	})
	same(t, cells[0].Deploy.Env, map[string]string{"VLLM_LOGGING_LEVEL": "DEBUG", "EXTRA": "null"})
	same(t, cells[0].Formatter.BotTemplate, "{bot_name}: {message} #\n")
	same(t, cells[0].GenerationParams.Temperature, new(0.0))
	same(t, mustExpand(t, cells[1]), cells[1:2])

	cells[2].Sweep.BatchSizes[0] = 99
	cells[2].Deploy.Kubernetes.Patch["spec"].(map[string]any)["replicas"] = 99
	same(t, s, mustLoad(t, "testdata/cluster.yaml"))
}

func TestTheCommandLineWins(t *testing.T) {
	s := mustLoad(t, "testdata/cluster.yaml", "sweep.slo=1", "variants=", "sweep.batch_sizes=2, 4", "deploy.gpus=H100,a100")
	same(t, summarize(mustExpand(t, s)), []string{"[] 2xh100 fp8 1024 [2 4] 1s 0", "[] 1xa100 fp8 1024 [2 4] 1s 0"})

	for _, cell := range mustExpand(t, mustLoad(t, "testdata/cluster.yaml", "sweep.duration=5s", "sweep.batch_sizes=auto",
		"formatter.bot_template={bot_name}: {message} #", "deploy.env.EXTRA=a=b", "deploy.kubernetes.node_selector.example.com/pool=slow")) {
		same(t, []any{cell.Sweep.Requests, cell.Sweep.Duration, cell.Sweep.BatchSizes}, []any{0, 5 * time.Second, []int(nil)})
		same(t, []string{cell.Formatter.BotTemplate, cell.Deploy.Env["EXTRA"]}, []string{"{bot_name}: {message} #", "a=b"})
		same(t, cell.Deploy.Kubernetes.NodeSelector, map[string]string{"example.com/pool": "slow"})
	}
	if _, err := tryLoad("demo", "sweep.requests=5", "sweep.duration=5s"); err == nil {
		t.Error("requests and duration were accepted together")
	}
}

func TestAMatrixHasALimitOnItsKeysInAll(t *testing.T) {
	var variants, headers strings.Builder
	for i := range maxCells {
		fmt.Fprintf(&variants, "v%d: {sweep.slo: 2s, sweep.repeats: 2}, ", i)
	}
	for i := range 400 {
		fmt.Fprintf(&headers, "X-%d: a, ", i)
	}
	same(t, len(mustExpand(t, mustLoad(t, "demo", "deploy.gpus=a100", "variants={"+variants.String()+"}"))), maxCells)
	mustLoad(t, "demo", "workload.headers={"+headers.String()+"}")
	_, err := tryLoad("demo", "deploy.gpus=a100", "variants={"+variants.String()+"}", "workload.headers={"+headers.String()+"}")
	if err == nil || !strings.Contains(err.Error(), "more than the limit of 100000 in all") {
		t.Errorf("got %v", err)
	}
}
