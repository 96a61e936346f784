package results

import (
	"regexp"
	"slices"
	"strings"
)

// StoredNotes returns the warnings that do not follow from the figures, and so must be carried over when those change.
func (r *Record) StoredNotes() []string {
	if r.Notes != nil {
		return slices.Clone(r.Notes)
	}
	var ofStages []string
	if r.FamilyFriendly != nil {
		ofStages = r.FamilyFriendly.Warnings
	}
	if r.Fidelity != nil {
		ofStages = slices.Concat(ofStages, r.Fidelity.Warnings)
	}
	return slices.DeleteFunc(slices.Clone(r.Warnings), func(sentence string) bool {
		return uncodedReview.MatchString(sentence) || slices.Contains(ofStages, sentence)
	})
}

// uncodedReview matches what a review said in records without the key "notes". It never follows today's wording.
var uncodedReview = regexp.MustCompile(`^(?:` + strings.Join([]string{
	`The point at (batch size \d+|\S+ requests/s) is invalid and feeds no answer: `,
	`At \S+ requests/s the server is overloaded: `,
	`At (batch size \d+|\S+ requests/s) the mean latency changed by \S+ between the halves `,
	`At batch size \d+ throughput times mean latency is `,
	`The figures cross the limit more than once; `,
	`The server did not give the forced output length: `,
	`The server reports no usage and has no tokenizer route, `,
	`The server counted \S+ tokens a prompt where \d+ were asked for\. `,
	`Each reply's chunks arrived together, `,
	`Too few requests to bound p9`,
	`The \d+ judged replies come from only \d+ different conversations, `,
	`\d+ replies failed or were not judged, `,
	`\d+ replies were empty, and are left out `,
}, "|") + `)`)
