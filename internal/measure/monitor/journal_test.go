package monitor

import (
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/results"
)

// fill gives each number another value, so that a field which the journal lacks or confuses shows.
func fill(value reflect.Value, next *int) {
	*next++
	switch value.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), next)
	case reflect.Struct:
		for _, field := range value.Fields() {
			fill(field, next)
		}
	case reflect.Bool:
		value.SetBool(true)
	case reflect.String:
		value.SetString("text")
	default:
		value.Set(reflect.ValueOf(*next).Convert(value.Type()))
	}
}

func TestAJournalKeepsEveryField(t *testing.T) {
	want := []results.Reading{{}, {}, {GPU: &results.GPUReading{}}, {Server: &results.ServerReading{}}}
	fill(reflect.ValueOf(&want[0].GPU).Elem(), new(0))
	fill(reflect.ValueOf(&want[1].Server).Elem(), new(0))
	readings := newJournal(nil)
	for i := range want {
		want[i].Time, want[i].Age, want[i].Source = time.Unix(1e9, int64(i)), float64(i), "vllm"
		readings.add(want[i])
	}
	for got := range readings.all() {
		if diff := cmp.Diff(want[0], got); diff != "" {
			t.Error(diff)
		}
		want = want[1:]
	}
	if len(want) > 0 {
		t.Errorf("%d readings were lost", len(want))
	}
}

func TestADayOfReadingsTakesLittleMemory(t *testing.T) {
	const day = 24 * 60 * 60
	heap := func() float64 {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return float64(memory.HeapAlloc)
	}
	before, m := heap(), start(t, Options{})
	window := results.Window{Series: "day", Origin: time.Now(), Close: day}
	for second := 0; second <= day; second += 4 {
		at := moment(window, float64(second))
		m.add(results.Reading{Time: at, Source: "vllm", Server: &results.ServerReading{Running: new(float64(second)), Preemptions: new(float64(2 * second))}})
		m.add(results.Reading{Time: at, Source: sourceSimulated, GPU: &results.GPUReading{Utilization: new(0.5), EnergyJoules: new(float64(300 * second))}})
	}
	point := described(m, window)
	near(t, "running", point.Server.RunningMean, day/2, 0)
	near(t, "preemptions", point.Server.Preemptions, 2*day, 0)
	near(t, "power", point.GPU.PowerWatts, 300, 0)
	if grown := heap() - before; grown > 4e6 {
		t.Errorf("the heap grew by %.0f bytes", grown)
	}
	runtime.KeepAlive(m)
}
