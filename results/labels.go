package results

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxTags is how many a run may have.
const MaxTags = 20

const maxTagBytes = 256

// RunIDTime is the layout of the UTC time with which a run's id begins.
const RunIDTime = "20060102-150405"

var tagKey = regexp.MustCompile(`^[A-Za-z0-9][\w./-]{0,62}$`)

// CheckTag refuses a key or value that could not be typed or shown.
func CheckTag(key, value string) error {
	switch {
	case !tagKey.MatchString(key):
		return errors.New("a tag's key must be at most 63 letters, digits, _, ., / and -, as in branch=main")
	case len(value) > maxTagBytes || !utf8.ValidString(value) || strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Errorf("a tag's value must be one line of at most %d bytes", maxTagBytes)
	}
	return nil
}

// SetTags adds tags, and takes off those whose value is empty.
func (r *Record) SetTags(tags map[string]string) {
	all := map[string]string{}
	maps.Copy(all, r.Tags)
	maps.Copy(all, tags)
	if maps.DeleteFunc(all, func(_, value string) bool { return value == "" }); len(all)+len(r.Tags) > 0 {
		r.Tags = all
	}
}

// ID tells the run from those of any other machine or folder, which may have the same SubmissionID.
func (r *Record) ID() string {
	digest := sha256.New()
	fmt.Fprintln(digest, r.UID, r.SubmissionID, r.Environment.Commit)
	// The first release's runs have only their figures to tell them apart.
	for _, point := range r.Points() {
		if r.UID == "" && point.Throughput != nil {
			fmt.Fprintln(digest, *point.Throughput)
		}
	}
	return fmt.Sprintf("%s-%x", r.Timestamp.UTC().Format(RunIDTime), digest.Sum(nil)[:4])
}

// ShortCommit is as git shows it.
func (r *Record) ShortCommit() string {
	if commit := r.Environment.Commit; len(commit) >= 40 && strings.Trim(commit, "0123456789abcdef") == "" {
		return commit[:7]
	}
	return r.Environment.Commit
}

// Labels are what runs can be picked by: the tags, and where no tag has their key, the run's branch, commit, name, gpu, model and variant.
func (r *Record) Labels() map[string]string {
	model := r.ModelRepo
	if path.IsAbs(model) {
		model = path.Base(model) // each machine has the file somewhere else
	}
	labels := map[string]string{
		"branch": r.Environment.Branch, "commit": r.Environment.Commit, "name": r.Setup.Scenario, "gpu": r.Setup.GPU, "model": model, "variant": r.Setup.Variant,
	}
	maps.Copy(labels, r.Tags)
	return labels
}

// HasLabels reports that the run has each. A commit may be given by its first digits, and an empty value asks for none.
func (r *Record) HasLabels(wanted map[string]string) bool {
	labels := r.Labels()
	for key, value := range wanted {
		if labels[key] != value && (key != "commit" || value == "" || !strings.HasPrefix(labels[key], value)) {
			return false
		}
	}
	return true
}

// LabelText lists labels as they are typed, such as "branch=main, team=search".
func LabelText(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ", ")
}

// Provenance says where a run came from.
type Provenance struct {
	RunID  string `json:"run_id"`
	Name   string `json:"name,omitempty"`
	Commit string `json:"commit,omitempty"`
	Branch string `json:"branch,omitempty"`
}

// Provenance is nil for a record that is not a run's.
func (r *Record) Provenance() *Provenance {
	if r.Timestamp.IsZero() {
		return nil
	}
	return &Provenance{RunID: r.ID(), Name: r.Setup.Scenario, Commit: r.Environment.Commit, Branch: cmp.Or(r.Tags["branch"], r.Environment.Branch)}
}

// CompareStarts orders runs by their start. Their UIDs are in order of time too, and finer.
func CompareStarts(a, b *Record) int {
	return cmp.Or(a.Timestamp.Compare(b.Timestamp), strings.Compare(a.UID, b.UID))
}
