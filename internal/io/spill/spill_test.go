package spill

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// use makes lists spill early, into these folders.
func use(t *testing.T, heldBytes int, places ...string) {
	oldBytes, oldFolders := HeldBytes, folders
	t.Cleanup(func() { HeldBytes, folders = oldBytes, oldFolders })
	HeldBytes, folders = heldBytes, func() []string { return places }
}

func counting(list *List[float64], upTo int) (want []float64) {
	for i := range upTo {
		if want = append(want, float64(i)); i >= list.Len() {
			list.Append(float64(i))
		}
	}
	return want
}

func TestAListBehavesAsASlice(t *testing.T) {
	folder := t.TempDir()
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		use(t, 8<<random.IntN(9), folder)
		var list List[float64]
		var want []float64
		for range 4 {
			for range random.IntN(1 << random.IntN(12)) {
				value := float64(random.IntN(200)-50) / 7
				list.Append(value)
				want = append(want, value)
			}
			from := random.IntN(len(want) + 1)
			to := from + random.IntN(len(want)-from+1)
			if list.Len() != len(want) || !slices.Equal(slices.Collect(list.Range(from, to)), want[from:to]) || from < len(want) && list.At(from) != want[from] {
				t.Fatalf("seed %d: the values from %d to %d differ", seed, from, to)
			}
			sorted := slices.Sorted(slices.Values(want))
			if !slices.Equal(slices.Collect(Sorted(&list).All()), sorted) {
				t.Fatalf("seed %d: %d values are sorted wrongly", seed, len(want))
			}
			slices.Reverse(sorted)
			if !slices.Equal(slices.Collect(list.SortedFunc(func(a, b float64) int { return cmp.Compare(b, a) }).All()), sorted) {
				t.Fatalf("seed %d: %d values are sorted wrongly in falling order", seed, len(want))
			}
			list.Truncate(to)
			want = want[:to]
		}
	}
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("%d files have a name", len(left))
	}
}

func TestAFolderThatTakesNoFileIsPassedOver(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for spills, places := range map[bool][]string{false: {missing}, true: {missing, t.TempDir()}} {
		use(t, 64, places...)
		var list List[float64]
		want := counting(&list, 1000)
		if !slices.Equal(slices.Collect(Sorted(&list).All()), want) || list.stored > 0 != spills {
			t.Errorf("in %v, %d of %d values were stored, or some were lost", places, list.stored, list.Len())
		}
	}
}

func TestAFullDiskLosesNothing(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_RDWR, 0)
	if err != nil {
		t.Skip("needs /dev/full")
	}
	defer full.Close()
	use(t, 64, t.TempDir())
	var list List[float64]
	counting(&list, 100)
	file, stored := list.file, list.stored
	list.file = full
	counting(&list, 500)
	list.file = file
	if want := counting(&list, 500); list.stored != stored || !slices.Equal(slices.Collect(list.All()), want) {
		t.Error("values were lost while the disk was full")
	}
	if want := counting(&list, 2000); len(list.held) > 8 || !slices.Equal(slices.Collect(list.All()), want) {
		t.Errorf("with room again, %d values stay in memory, or some were lost", len(list.held))
	}
}

func TestAFailedReadGivesAnErrorAndNoResult(t *testing.T) {
	use(t, 64, t.TempDir())
	var list List[float64]
	counting(&list, 100)
	if err := list.file.Truncate(400); err != nil {
		t.Fatal(err)
	}
	values, err := func() (_ []float64, err error) {
		defer Recover(&err)
		return slices.Collect(list.All()), nil
	}()
	if values != nil || !errors.Is(err, ErrUnreadable) {
		t.Errorf("got %d values and %v", len(values), err)
	}
}
