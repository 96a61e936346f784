package profiles

import (
	"math"
	"slices"

	"github.com/servebench/servebench/results"
)

// keepCutShort stores the visits that were under way when the caller gave up. They must be done.
func (m *meter) keepCutShort() error {
	if m.subject.Run == nil {
		return nil
	}
	windows := map[float64][]results.Window{}
	for _, v := range m.running {
		window, measured, err := v.recording.file.CutShort(v.window)
		if err != nil {
			return err
		}
		if measured == 0 {
			continue
		}
		windows[v.load] = append(windows[v.load], window)
		tally, err := m.subject.Run.Tally(m.sweep.Criteria, windows[v.load])
		if err != nil {
			return err
		}
		point := m.at(v.load, tally.Point())
		if err := m.endTimeline(v, window, &point); err != nil {
			return err
		}
		if finished := m.levels[v.load]; finished != nil && !finished.point.CutShort {
			finished.point.Unfinished = &point
		} else {
			m.levels[v.load] = &level{point: point}
		}
		if err := m.announce(point); err != nil {
			return err
		}
	}
	return nil
}

// finishedInOrder leaves out the samples that started after one that was called off, since only the quick ones among them have ended.
func finishedInOrder(samples []results.Sample) []results.Sample {
	cut := math.Inf(1)
	for _, sample := range samples {
		if sample.Error == results.ClassCancelled {
			cut = min(cut, sample.Start)
		}
	}
	return slices.DeleteFunc(samples, func(sample results.Sample) bool { return sample.Start >= cut })
}
