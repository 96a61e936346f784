package results

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
)

// No clock or count gives a figure beyond this or its inverse. Within them, a product or
// quotient of three figures stays finite.
const largestFigure = 1e100

// checkFigures refuses the timings and rates that would turn into Inf wherever they are shown or exported.
func (r *Record) checkFigures() error {
	for _, stretch := range slices.Concat(r.Phases, r.Slices) {
		if stretch.Start == nil || stretch.Seconds <= 0 {
			return errors.New("a phase or slice lacks its start or its seconds; restore the file")
		}
	}
	figures := Record{Stress: r.Stress, Latencies: r.Latencies, Rates: r.Rates, Throughput3p7s: r.Throughput3p7s, SLO: r.SLO}
	return cmp.Or(checkFigures("", reflect.ValueOf(figures)), checkFigures("", reflect.ValueOf(r.OverTime)))
}

func checkFigures(key string, value reflect.Value) error {
	switch value.Kind() {
	case reflect.Float64:
		if size := math.Abs(value.Float()); size > largestFigure || size != 0 && size < 1/largestFigure {
			return fmt.Errorf("%s holds %g, which no measurement gives; restore the file", key, value.Float())
		}
	case reflect.Pointer:
		return checkFigures(key, value.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		for _, item := range value.Seq2() {
			if err := checkFigures(key, item); err != nil {
				return err
			}
		}
	case reflect.Struct:
		for field, item := range value.Fields() {
			// Telemetry is a server's word, which must not be able to make a run unreadable.
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == "-" {
				name = strings.ToLower(field.Name)
			}
			if name != "" && name != "gpu" && name != "server" && !item.IsZero() {
				if err := checkFigures(strings.TrimPrefix(key+"."+name, "."), item); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
