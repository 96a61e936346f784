package cards

import "testing"

func FuzzParse(f *testing.F) {
	f.Add("h100: {Hourly_Price: 2.5}\nl4: &a\n  nvml_name: NVIDIA L4\n  memory_gib: 22.5\nl5: *a\n")
	f.Add("a: &a {b: *a}\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		cards, err := parse([]byte(text))
		for _, card := range cards {
			if err == nil && (card.MemoryBytes < 0 || !(card.HourlyPrice >= 0 && card.HourlyPrice <= 1e6)) {
				t.Errorf("got %+v", card)
			}
		}
	})
}
