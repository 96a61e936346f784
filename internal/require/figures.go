package require

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/results"
)

// figure reads a number from a record, or from one of its points. nil means that it was not measured.
type figure struct {
	ofRecord func(*results.Record) *float64
	ofPoint  func(*results.Point) *float64
}

// figures has every number of the record under its key, so a new key needs no entry here.
var figures = func() map[string]figure {
	all := map[string]figure{}
	for name, index := range numbers(reflect.TypeFor[results.Record](), "") {
		all[name] = figure{ofRecord: func(r *results.Record) *float64 {
			// A scoring that did not finish has counts, which would pass an upper bound.
			if strings.HasPrefix(name, "family_friendly.") && r.FamilyFriendlyScore == nil {
				return nil
			}
			return numberAt(r, index)
		}}
	}
	for name, index := range numbers(reflect.TypeFor[results.Point](), "") {
		all[name] = figure{ofPoint: func(p *results.Point) *float64 { return numberAt(p, index) }}
	}
	all["failure_rate"] = figure{ofPoint: func(p *results.Point) *float64 {
		return new(float64(p.Failed) / float64(max(p.Requests, 1)))
	}}
	// An imported page times its points without counting their requests.
	for _, name := range []string{"requests", "failed", "failure_rate"} {
		count := all[name].ofPoint
		all[name] = figure{ofPoint: func(p *results.Point) *float64 {
			if p.Valid && p.Requests == 0 {
				return nil
			}
			return count(p)
		}}
	}
	ofStress := func(name string, value func(*results.StressAttempt) *float64) {
		all["stress."+name] = figure{ofRecord: func(r *results.Record) *float64 {
			if len(r.Stress) == 0 {
				return nil
			}
			return value(&r.Stress[len(r.Stress)-1])
		}}
	}
	for name, index := range numbers(reflect.TypeFor[results.StressAttempt](), "") {
		ofStress(name, func(a *results.StressAttempt) *float64 { return numberAt(a, index) })
	}
	// An attempt of one request has every percentile's key.
	for key := range results.NewStressAttempt(make([]results.Sample, 1), 0).Percentiles {
		ofStress("p"+key, func(a *results.StressAttempt) *float64 {
			if value, found := a.Percentiles[key]; found {
				return &value
			}
			return nil
		})
	}
	return all
}()

// settings are the record's keys that say what was asked for, rather than what was found.
var settings = regexp.MustCompile(`^(format|best_of|max_\w+|batch_size|rate|slo\.limit|(setup|generation_params|workload|environment|gate|eligibility)\..*)$`)

// place is a field of a struct, and for an interval one of its ends.
type place struct {
	index []int
	end   int
}

// numbers finds the numeric fields of a struct and of the structs in it, by their dotted JSON keys.
// The ends of an interval are KEY.low and KEY.high.
func numbers(structure reflect.Type, prefix string) map[string]place {
	found := map[string]place{}
	for field := range structure.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		kind := field.Type
		if kind.Kind() == reflect.Pointer {
			kind = kind.Elem()
		}
		switch zero := reflect.Zero(kind); {
		case key == "" && !field.Anonymous || settings.MatchString(prefix+key):
		case zero.CanInt() || zero.CanFloat():
			found[prefix+key] = place{index: field.Index}
		case kind == reflect.TypeFor[[2]float64]():
			found[prefix+key+".low"], found[prefix+key+".high"] = place{field.Index, 0}, place{field.Index, 1}
		case kind.Kind() == reflect.Struct && kind != structure:
			for name, inner := range numbers(kind, strings.TrimPrefix(prefix+key+".", ".")) {
				found[name] = place{slices.Concat(field.Index, inner.index), inner.end}
			}
		}
	}
	return found
}

// numberAt takes a zero that the record leaves out as not measured.
func numberAt(owner any, at place) *float64 {
	structure, index := reflect.ValueOf(owner).Elem(), at.index
	field, err := structure.FieldByIndexErr(index)
	if err != nil || field.IsZero() && (field.Kind() == reflect.Pointer || strings.Contains(structure.Type().FieldByIndex(index).Tag.Get("json"), "omitempty")) {
		return nil
	}
	switch field = reflect.Indirect(field); {
	case field.CanInt():
		return new(float64(field.Int()))
	case field.Kind() == reflect.Array:
		field = field.Index(at.end)
	}
	return new(field.Float())
}

// Names lists the figures that a requirement may name.
func Names() []string { return slices.Sorted(maps.Keys(figures)) }

// OfPoint returns a point's figure by its key; nil if it has none.
func OfPoint(name string, point *results.Point) *float64 {
	if read := figures[name].ofPoint; read != nil {
		return read(point)
	}
	return nil
}

var (
	timeFigure  = regexp.MustCompile(`^((latency|ttft|tpot|itl|send_lag|think|ranking)_(mean|p\d+)|client_lag|stress\.(mean|p\d+))$`)
	shareFigure = regexp.MustCompile(`(attainment|(failure|hit)_rate|drift|utilization|activity|throttled|kv_use_\w+|score|ratio|agreement|share|standard_error|(agreement_|share_|friendly\.)interval\.(low|high))$`)
	rateFigure  = regexp.MustCompile(`(throughput(_3p7s)?|goodput|at_least|(offered|achieved)_rate|slo\.rate|per_second)$`)
)

// IsTime reports whether a figure is in seconds.
func IsTime(name string) bool { return timeFigure.MatchString(name) }

// units gives the factor of each unit that suits a figure.
func units(name string) map[string]float64 {
	switch {
	case IsTime(name):
		return map[string]float64{"": 1, "s": 1, "ms": 1e3, "us": 1e6, "µs": 1e6, "m": 1.0 / 60}
	case shareFigure.MatchString(name):
		return map[string]float64{"": 1, "%": 100}
	case rateFigure.MatchString(name):
		return map[string]float64{"": 1, "/s": 1}
	case strings.Contains(name, "bytes"):
		return map[string]float64{"": 1, "mb": 1e-6, "gb": 1e-9, "mib": 0x1p-20, "gib": 0x1p-30}
	}
	return map[string]float64{"": 1}
}

// HigherIsBetter is false for times and energy.
func HigherIsBetter(name string) bool { return !IsTime(name) && !strings.Contains(name, "joules") }

// Unit is that of a figure that a comparison or a history follows.
func Unit(name string) string {
	switch {
	case IsTime(name):
		return "s"
	case strings.Contains(name, "joules"):
		return "J"
	case name == "output_tokens_mean":
		return "tokens"
	case name == "output_tokens_per_second":
		return "tokens/s"
	}
	return "requests/s"
}
