package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/servebench/servebench/results"
)

// The index is a folder of small objects, whose names alone say which runs can match a query:
//
//	COUNTDOWN_ID.run.REVISION.LABELS   is written last, and makes the run visible
//	COUNTDOWN_ID.tag.WHEN.LABELS       holds tags that were added later
//
// COUNTDOWN lists the newest first. REVISION is a digest of the record, and LABELS a short digest of each label.
// No two jobs write one name, so nothing is locked.
const (
	indexFolder = "index"
	runsFolder  = "runs"

	lastSecond  = 999_999_999_999
	labelDigits = 5
	// commitDigits is how much of a commit the index knows.
	commitDigits = 7
)

const idPattern = `\d{8}-\d{6}-[0-9a-f]{8}`

var (
	runID     = regexp.MustCompile(`^` + idPattern + `$`)
	indexName = regexp.MustCompile(`^(\d{15}_(` + idPattern + `))\.(run|tag)\.([0-9a-f]+)\.([0-9a-f]+)$`)
)

// IsID reports a name in the form of a run's id.
func IsID(name string) bool { return runID.MatchString(name) }

// entry is what the index holds of one run.
type entry struct {
	stem, id string
	// markers are the names that make it visible: one, but for the moment in which it is sent again. tags are in order of time.
	markers, tags []string
	revision      string
	labels        []string
}

func countdown(start time.Time) string { return fmt.Sprintf("%012d", lastSecond-start.Unix()) }

func stemOf(record *results.Record) string {
	var millis int64
	if uid, err := uuid.Parse(record.UID); err == nil {
		millis = min(max(time.Unix(uid.Time().UnixTime()).Sub(record.Timestamp).Milliseconds(), 0), 999)
	}
	return fmt.Sprintf("%s%03d_%s", countdown(record.Timestamp), 999-millis, record.ID())
}

func labelDigest(key, value string) string {
	if key == "commit" {
		value = value[:min(len(value), commitDigits)]
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(key+"="+value)))[:labelDigits]
}

func labelDigests(labels map[string]string) string {
	var digests strings.Builder
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		digests.WriteString(labelDigest(key, labels[key]))
	}
	return digests.String()
}

// mayHave is never wrong about a label that the run has. Its record decides the rest.
func (e *entry) mayHave(wanted map[string]string) bool {
	for key, value := range wanted {
		unindexed := value == "" || key == "commit" && len(value) < commitDigits
		if !unindexed && !slices.Contains(e.labels, labelDigest(key, value)) {
			return false
		}
	}
	return true
}

// entries gives the visible runs whose names begin with a prefix, newest first. It lists only as far as it is read.
func (s *Store) entries(ctx context.Context, prefix string) iter.Seq2[*entry, error] {
	return func(yield func(*entry, error) bool) {
		current := new(entry)
		flush := func() bool { return len(current.markers) == 0 || yield(current, nil) }
		for name, err := range s.objects.list(ctx, indexFolder, prefix) {
			if err != nil {
				yield(nil, s.unreadable(err))
				return
			}
			parts := indexName.FindStringSubmatch(name)
			if parts == nil {
				continue
			}
			if parts[1] != current.stem {
				if !flush() {
					return
				}
				current = &entry{stem: parts[1], id: parts[2]}
			}
			for digest := range slices.Chunk([]byte(parts[5]), labelDigits) {
				current.labels = append(current.labels, string(digest))
			}
			if parts[3] == "tag" {
				current.tags = append(current.tags, name)
			} else {
				current.markers, current.revision = append(current.markers, name), current.revision+parts[4]
			}
		}
		flush()
	}
}

// entry is nil for a run that the store lacks.
func (s *Store) entry(ctx context.Context, id string) (*entry, error) {
	start, err := time.Parse(results.RunIDTime, id[:min(len(id), len(results.RunIDTime))])
	if err != nil {
		return nil, nil //nolint:nilerr // no run has such an id
	}
	for e, err := range s.entries(ctx, countdown(start)) {
		if err != nil || e.id == id {
			return e, err
		}
	}
	return nil, nil
}
