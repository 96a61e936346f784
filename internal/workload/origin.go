package workload

// Origin describes a dataset of which Spec.Dataset is a copy, perhaps of only a part.
type Origin struct {
	Name string
	// Part says which rows were copied, unless all were.
	Part  string
	Notes []string
}

// File is the path of the dataset's rows. The workload may be nil.
func (w *Workload) File() string {
	if w == nil {
		return ""
	}
	return w.spec.Dataset
}

func (w *Workload) noteSample(s *sample) {
	origin := w.spec.Origin
	w.notes = append(w.notes, origin.Notes...)
	switch {
	case origin.Part != "":
		w.note("%s: %d rows were read, from %s, and %d of them are used, so the sample is not uniform over the split. "+
			"If its rows are sorted, compare another --seed (workload.seed).", w.Name(), s.seen, origin.Part, min(s.seen, s.most))
	case s.seen > s.most:
		w.note("%s: a sample of %d of its %d rows is used. Another --seed (workload.seed) gives another sample.", w.Name(), s.most, s.seen)
	}
}
