package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/results"
)

const (
	toolPage     = "chaiverse"
	maxPageValue = 1 << 20
)

var (
	pageMark    = regexp.MustCompile(`(?m)^\s*submission_id:`)
	pageField   = regexp.MustCompile(`^([a-z][a-z0-9_]*):(?:\s+(.*))?$`)
	pageLogMark = regexp.MustCompile(`^(Resubmit model$|Shutdown handler |run pipeline |Running pipeline stage )`)
	statuses    = []results.Status{results.Pending, results.Deployed, results.Failed, results.Inactive, results.TornDown}
)

// page is the record of a Chaiverse submission page. It keeps the first error in reading it.
type page struct {
	fields map[string]field
	err    error
}

type field struct {
	text string
	line int
}

func readPage(text string) (*draft, error) {
	p := &page{fields: map[string]field{}}
	var log []string
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		if line = strings.TrimSpace(line); log != nil || pageLogMark.MatchString(line) {
			log = append(log, line)
		}
		match := pageField.FindStringSubmatch(line)
		if match == nil || log != nil && match[1] != "submission_id" {
			continue
		}
		if _, repeated := p.fields[match[1]]; repeated {
			return nil, atLine(i+1, fmt.Errorf("%s is given twice; save each page in a file of its own", match[1]))
		} else if len(match[2]) > maxPageValue {
			return nil, atLine(i+1, fmt.Errorf("%s is longer than the limit of 1 MiB", match[1]))
		}
		p.fields[match[1]] = field{match[2], i + 1}
	}
	// generation_params is among a page's last keys, so a page that was cut short lacks it.
	for _, key := range []string{"submission_id", "model_repo", "status", "timestamp", "generation_params"} {
		if p.text(key) == "" {
			return nil, fmt.Errorf("the page has no %s; copy all of it", key)
		}
	}
	d := &draft{record: p.record(), series: map[string][]results.Sample{}}
	if p.err != nil {
		return nil, p.err
	}
	d.record.Derive()
	p.compareDerived(d)
	return d, readPageLog(d, log)
}

func (p *page) text(key string) string {
	if text := p.fields[key].text; text != "None" {
		return text
	}
	return ""
}

func (p *page) fail(key string, err error) {
	if err != nil && p.err == nil {
		p.err = atLine(p.fields[key].line, fmt.Errorf("%s: %w", key, textfile.PlainJSONError(err)))
	}
}

func (p *page) decode(key string, into any) {
	if text := p.text(key); text != "" {
		p.fail(key, decodePython(text, into))
	}
}

func (p *page) number(key string) (n number) {
	p.decode(key, &n)
	return n
}

func (p *page) record() results.Record {
	r := results.Record{
		SubmissionID: p.text("submission_id"), Status: results.Status(p.text("status")), Imported: &results.Import{Tool: toolPage},
		DeveloperUID: p.text("developer_uid"), ModelRepo: p.text("model_repo"), ModelName: p.text("model_name"),
		ModelArchitecture: p.text("model_architecture"), ModelNumParameters: int64(p.number("model_num_parameters").count()),
		ModelSize: p.text("model_size"), Latencies: p.points(), Quality: p.quality(),
	}
	if !slices.Contains(statuses, r.Status) {
		p.fail("status", fmt.Errorf("%.40q is none of %v", r.Status, statuses))
	}
	var err error
	if r.Timestamp, err = time.Parse(time.RFC3339, p.text("timestamp")); err != nil {
		p.fail("timestamp", errors.New("write it as in 2025-06-26T18:33:00+00:00"))
	}
	r.Timestamp = r.Timestamp.UTC()
	p.decode("simulated", &r.Simulated)
	p.decode("is_internal_developer", &r.IsInternalDeveloper)
	p.decode("generation_params", &r.GenerationParams)
	p.decode("formatter", &r.Formatter)
	p.decode("gpu_counts", &r.GPUCounts)
	for name := range r.GPUCounts {
		if card, known := cards.Lookup(name); known && len(r.GPUCounts) == 1 {
			r.Setup.GPU = card.Name
		}
	}
	r.Eligibility = eligibilityOf(r)
	return r
}

// quality takes a rating or a score of 0.0 for what the platform means by it: never measured.
func (p *page) quality() results.Quality {
	q := results.Quality{
		RewardModel: p.text("reward_model"), IneligibleReason: p.text("ineligible_reason"),
		NumBattles: p.number("num_battles").count(), NumWins: p.number("num_wins").value,
		CeloRating: p.number("celo_rating").positive(1), FamilyFriendlyScore: p.number("family_friendly_score").positive(1),
	}
	if q.FamilyFriendlyScore != nil {
		q.FamilyFriendlyStandardError = p.number("family_friendly_standard_error").times(1)
	}
	if q.NumWins > float64(q.NumBattles) {
		p.fail("num_wins", errors.New("it is more than num_battles"))
	}
	return q
}

// points leaves the count of requests at 0, since a page does not give it.
func (p *page) points() (points []results.Point) {
	var rows []struct {
		BatchSize  number `json:"batch_size"`
		Throughput number
		Mean       number `json:"latency_mean"`
		P50        number `json:"latency_p50"`
		P90        number `json:"latency_p90"`
	}
	p.decode("latencies", &rows)
	seen := map[int]bool{0: true}
	for _, row := range rows {
		point := results.Point{
			BatchSize: row.BatchSize.count(), Throughput: row.Throughput.positive(1),
			LatencyMean: row.Mean.positive(1), LatencyP50: row.P50.positive(1), LatencyP90: row.P90.positive(1),
		}
		if seen[point.BatchSize] {
			p.fail("latencies", errors.New("each row needs a batch_size of its own"))
		}
		if point.Valid = point.Throughput != nil && point.LatencyMean != nil; !point.Valid {
			point.InvalidReason = "the page gives no throughput or no mean latency"
		}
		seen[point.BatchSize], points = true, append(points, point)
	}
	return points
}

// compareDerived warns of each key whose value on the page is not the one that its raw figures give.
func (p *page) compareDerived(d *draft) {
	var derived map[string]any
	encoded, _ := json.Marshal(d.record) // its numbers are finite
	_ = json.Unmarshal(encoded, &derived)
	for _, key := range []string{
		"throughput_3p7s", "win_ratio", "model_size", "model_group", "display_name", "language_model",
		"us_pacific_date", "best_of", "max_input_tokens", "max_output_tokens",
	} {
		theirs, ours := p.text(key), fmt.Sprint(cmp.Or[any](derived[key], "null"))
		same := theirs == "" || theirs == ours
		if value, err := strconv.ParseFloat(theirs, 64); err == nil && !same {
			figure, _ := derived[key].(float64) // null is the page's 0.0
			same = agree(value, figure)
		}
		if !same {
			d.warn("The page gives %s as %s, but its other keys give %s, which the record holds.", key, theirs, ours)
		}
	}
}

func agree(a, b float64) bool { return math.Abs(a-b) <= 1e-6*max(math.Abs(a), math.Abs(b)) }
