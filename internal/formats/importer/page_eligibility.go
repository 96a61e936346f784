package importer

import (
	"fmt"

	"github.com/servebench/servebench/results"
)

// eligibilityOf reads the rule from a page's ineligible_reason, so that the reason follows later
// battles. It is nil where that rule would not give the page's own reason, which then stays.
func eligibilityOf(page results.Record) *results.Eligibility {
	rule, stated := results.DefaultEligibility(), page.IneligibleReason
	_, _ = fmt.Sscanf(stated, "num_battles<%d", &rule.MinBattles)
	_, _ = fmt.Sscanf(stated, "max_output_tokens!=%d", &rule.MaxOutputTokens)
	page.Eligibility = &rule
	if page.Derive(); page.IneligibleReason != stated {
		return nil
	}
	return &rule
}
