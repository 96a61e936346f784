package results

import (
	"fmt"
	"math"
	"time"
	_ "time/tzdata" // us_pacific_date must not depend on the machine's zone files
)

const modelGroupLength = 24

// Derive fills the keys that follow from the others: the names, the date, the model's
// size, win_ratio, ineligible_reason, throughput_3p7s, the diagnoses, and the answer in SLO when that holds a limit.
func (r *Record) Derive() {
	r.Format, r.RunID = Format, r.ID()
	r.SubmissionType, r.RankingGroup = "basic", "single"
	if r.ModelName == "" {
		r.ModelName = r.SubmissionID
	}
	r.DisplayName, r.LanguageModel = r.ModelName, r.ModelRepo
	repo := []rune(r.ModelRepo)
	r.ModelGroup = string(repo[:min(len(repo), modelGroupLength)])
	if r.ModelNumParameters > 0 {
		r.ModelSize = modelSize(r.ModelNumParameters)
	}
	if pacific, err := time.LoadLocation("America/Los_Angeles"); err == nil {
		r.USPacificDate = r.Timestamp.In(pacific).Format(time.DateOnly)
	}
	params := r.GenerationParams
	r.BestOf, r.MaxInputTokens, r.MaxOutputTokens = params.BestOf, params.MaxInputTokens, params.MaxOutputTokens
	r.WinRatio = ratio(r.NumWins, float64(r.NumBattles))
	r.IneligibleReason = r.ineligibleReason()
	r.deriveAnswers()
	r.Creep = r.creep()
	r.Diagnoses = r.Diagnose()
}

// WithVariant follows a name of the run with its variant, if it has one.
func (r *Record) WithVariant(name string) string {
	if r.Setup.Variant == "" {
		return name
	}
	return name + " (" + r.Setup.Variant + ")"
}

func modelSize(parameters int64) string {
	count := float64(parameters)
	switch millions := math.Round(count / 1e6); {
	case millions >= 1000:
		return fmt.Sprintf("%.0fB", math.Round(count/1e9))
	case millions >= 1:
		return fmt.Sprintf("%.0fM", millions)
	default:
		return fmt.Sprintf("%.0fK", math.Ceil(count/1e3))
	}
}
