package scenarios

import (
	"cmp"
	"slices"
)

// MoveFiles replaces the path of each file that the load needs, also in the classes of a mix. It stops at the first error.
// Each file has a role of its own.
func (s *Scenario) MoveFiles(move func(role, path string) (string, error)) (err error) {
	for role, path := range map[string]*string{"dataset": &s.Workload.Dataset, "trace": &s.Workload.Trace, "ca": &s.Deploy.CACert, "conversations": &s.Score.Dataset} {
		if *path != "" && err == nil {
			*path, err = move(role, *path)
		}
	}
	s.Workload.Mix = slices.Clone(s.Workload.Mix)
	for i := range s.Workload.Mix {
		class := &s.Workload.Mix[i]
		class.Edit(func(own *Scenario) {
			err = cmp.Or(err, own.MoveFiles(func(role, path string) (string, error) { return move(class.Name+"."+role, path) }))
		})
	}
	return err
}
