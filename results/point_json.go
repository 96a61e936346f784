package results

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// MarshalJSON writes the point's further percentiles and its derived metrics as keys like the others.
func (p Point) MarshalJSON() ([]byte, error) {
	type plain Point
	fields, err := json.Marshal(plain(p))
	if err != nil {
		return nil, err
	}
	figures := map[Figure]*float64{}
	maps.Copy(figures, p.Percentiles)
	for _, m := range metrics {
		if m.derived {
			figures[m.Name] = m.ofPoint(&p)
		}
	}
	more, err := json.Marshal(figures)
	if err != nil {
		return nil, err
	}
	fields[len(fields)-1] = ','
	return append(fields, more[1:]...), nil
}

// UnmarshalJSON also reads the points' further percentiles. A Point does not read them
// itself, since an error would then lose its place in the file.
func (r *Record) UnmarshalJSON(data []byte) error {
	type plain Record
	if err := json.Unmarshal(data, (*plain)(r)); err != nil {
		return err
	}
	var keys struct{ Latencies, Rates, Phases, Slices, Overall json.RawMessage }
	if err := json.Unmarshal(data, &keys); err != nil {
		return err
	}
	if r.Overall != nil {
		overall := r.Points()
		if err := readPercentiles(overall, slices.Concat([]byte("["), keys.Overall, []byte("]"))); err != nil {
			return err
		}
		r.Overall = &overall[0]
	}
	return cmp.Or(readPercentiles(r.Latencies, keys.Latencies), readPercentiles(r.Rates, keys.Rates),
		readPercentiles(r.Phases, keys.Phases), readPercentiles(r.Slices, keys.Slices))
}

// readPercentiles adds to points that were decoded from the list.
func readPercentiles(points []Point, list json.RawMessage) error {
	if len(points) == 0 || list == nil {
		return nil
	}
	var objects []map[Figure]json.RawMessage
	if err := json.Unmarshal(list, &objects); err != nil {
		return err
	}
	for i, object := range objects[:min(len(objects), len(points))] {
		found := map[Figure]*float64{}
		for key, text := range object {
			if m := key.Metric(); m.Timing == nil || m.field != nil {
				continue
			}
			var value *float64
			if json.Unmarshal(text, &value) != nil {
				return fmt.Errorf("the value at %q must be a number", key)
			}
			found[key] = value
		}
		if len(found) > 0 {
			points[i].Percentiles = found
		}
		if err := cmp.Or(readPercentiles(points[i].Repeats, object["repeats"]), readPercentiles(points[i].Classes, object["classes"])); err != nil {
			return err
		}
	}
	return nil
}
