package gate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/plan/loadspec"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/results"
)

// hiddenDifferences compares the fingerprints of two runs' hidden values, if both have them.
func hiddenDifferences(baseline, candidate *results.Record) (found []results.Difference, kinds []string) {
	ours, theirs := baseline.Environment.Hidden, candidate.Environment.Hidden
	if ours == nil || theirs == nil {
		return nil, nil
	}
	both := maps.Clone(ours)
	maps.Copy(both, theirs)
	delete(both, loadspec.WholeHash)
	for _, label := range slices.Sorted(maps.Keys(both)) {
		one, other := ours[label], theirs[label]
		if one == other {
			continue
		}
		difference := results.Difference{Name: label, Baseline: cmp.Or(shownFingerprint(one), "none hidden"), Candidate: cmp.Or(shownFingerprint(other), "none hidden")}
		if one != "" && other != "" && !secret.Comparable(one, other) {
			difference.Baseline = "hidden"
			difference.Candidate = "hidden, and perhaps the same: set the same " + secret.FingerprintKeyVariable + " on both machines to compare them"
		}
		// The workload's hash covers no hidden value, and a credential changes no work.
		var kind string
		if strings.HasPrefix(label, secret.BodyKey) && !secret.IsCredential(label) {
			kind = "workload"
		}
		found, kinds = append(found, difference), append(kinds, kind)
	}
	return found, kinds
}

func shownFingerprint(fingerprint string) string {
	if _, digest, found := strings.Cut(fingerprint, "-"); found {
		return "hidden #" + digest
	}
	return ""
}
