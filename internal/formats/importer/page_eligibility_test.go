package importer

import (
	"testing"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/results"
)

func TestAPageKeepsItsReasonAndThreshold(t *testing.T) {
	for stated, afterMoreBattles := range map[string]string{"num_battles<10000": "", "banned": "banned", "": ""} {
		r := results.Record{Status: results.TornDown, Imported: &results.Import{Tool: toolPage}}
		r.NumBattles, r.IneligibleReason = 3000, stated
		r.Eligibility = eligibilityOf(r)
		for battles, want := range map[int]string{3000: stated, 9999: stated, 10000: afterMoreBattles} {
			later := r
			later.NumBattles = battles
			if later.Derive(); later.IneligibleReason != want {
				t.Errorf("%q became %q at %d battles", stated, later.IneligibleReason, battles)
			}
		}
	}
}

func TestTheRuleGivesTheRealPagesReasons(t *testing.T) {
	for file, want := range map[string]string{
		"a100-sweep.txt": "num_battles<10000", "a6000-sweep.txt": "",
		"vllm-fp8-retried-stress.txt": "max_output_tokens!=64", "vllm-unquantized.txt": "max_output_tokens!=64",
	} {
		r := imported(t, 1, testbed.SharedData(t, "pages/"+file))[0].Record
		r.IneligibleReason = "stale"
		if r.Derive(); r.IneligibleReason != want {
			t.Errorf("%s gave %q", file, r.IneligibleReason)
		}
	}
}
