package importer

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/results"
)

// keysIn returns the keys that a tool stored with its settings.
func keysIn(data []byte) (keys []string) {
	const mostKeys = 2 * maxParts
	for _, field := range []string{`"api_key":`, `"Authorization":`} {
		_, rest, found := bytes.Cut(data, []byte(field))
		for n := 0; found && n < mostKeys; n++ {
			var key string
			if bytes.HasPrefix(bytes.TrimLeft(rest, " "), []byte(`"`)) && json.NewDecoder(bytes.NewReader(rest)).Decode(&key) == nil {
				keys = append(keys, strings.TrimPrefix(key, "Bearer "))
			}
			_, rest, found = bytes.Cut(rest, []byte(field))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// hide removes keys from the server's words.
func (d *draft) hide(keys secret.Set) {
	for _, samples := range d.series {
		for i := range samples {
			samples[i].Detail = keys.Hide(samples[i].Detail)
		}
	}
	for _, points := range [][]results.Point{d.record.Latencies, d.record.Rates} {
		for i := range points {
			points[i].InvalidReason = keys.Hide(points[i].InvalidReason)
			for class, example := range points[i].ErrorExamples {
				points[i].ErrorExamples[class] = keys.Hide(example)
			}
		}
	}
}
