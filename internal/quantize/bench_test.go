package quantize

import (
	"os"
	"testing"
)

// BenchmarkConvert converts the model folder in $BENCH_MODEL into an empty cache.
func BenchmarkConvert(b *testing.B) {
	source := os.Getenv("BENCH_MODEL")
	if source == "" {
		b.Skip("set BENCH_MODEL to a model folder")
	}
	for _, m := range modes {
		b.Run(m.name, func(b *testing.B) {
			for b.Loop() {
				b.Setenv("BENCH_CACHE", b.TempDir())
				result, err := Cached(b.Context(), Job{Source: source, Mode: m.name})
				if err != nil {
					b.Fatal(err)
				}
				b.SetBytes(result.SourceBytes)
				b.ReportMetric(float64(result.Bytes)/1e6, "output-MB")
			}
		})
	}
}
