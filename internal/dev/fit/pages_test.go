package main

import (
	"encoding/json"
	"math"
	"os"
	"testing"

	"github.com/servebench/servebench/internal/predict/cost"
)

func TestTheSimulatorsConstantsAreARefitOfTheShippedOnes(t *testing.T) {
	var shipped map[string]*cost.Constants
	text, err := os.ReadFile("../../sim/pages.json")
	if err == nil {
		err = json.Unmarshal(text, &shipped)
	}
	if err != nil {
		t.Fatal(err)
	}
	for card, fresh := range fitPages(cost.Fitted().Constants, t.Output()) {
		for i, value := range fresh.Values() {
			if stored := *shipped[card].Values()[i]; math.Abs(*value-stored) > 0.05*stored {
				t.Errorf("%s: constant %d is %g, and the fit gives %g; run make fit", card, i, stored, *value)
			}
		}
	}
}
