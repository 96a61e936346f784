package hubdata

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/servebench/servebench/internal/weights/hub"
)

// Changing one of these changes the rows that a stored run's seed stands for.
const (
	// budgetBytes is how much text is read, unless the rows that are needed take more.
	budgetBytes = 8 << 20
	// budgetRows bounds Parquet's repeated values, which take almost no room until they are read.
	budgetRows = 50_000
	// places is how many row groups or blocks the budget is spread over, and sampledFiles how many files.
	places       = 16
	sampledFiles = 8
	// mostPlaces bounds the requests where row groups or files are tiny.
	mostPlaces = 4 * places
	// requestBytes is the least that a range request asks for, short of the end of what is needed.
	requestBytes = 256 << 10
)

// drawing is the reading of one sample.
type drawing struct {
	*split
	query  Query
	random *rand.Rand
	out    *bufio.Writer
	rows   int
	bytes  int
	// unread are the columns that may have been meant for requests.
	unread []string
}

// read writes the rows, and says which they are unless they are all.
func (d *drawing) read(ctx context.Context) (part string, err error) {
	var size int64
	for _, file := range d.files {
		size += file.Size
	}
	switch {
	case d.format == ".parquet":
		return d.readParquet(ctx)
	case size > budgetBytes && !slices.ContainsFunc(d.files, func(f hub.File) bool { return !hasRowALine(f) }):
		return d.readBlocks(ctx, size)
	}
	return d.readBeginnings(ctx, size <= budgetBytes && len(d.files) <= mostPlaces)
}

func (d *drawing) write(row []byte) error {
	d.rows, d.bytes = d.rows+1, d.bytes+len(row)
	_, _ = d.out.Write(row) // the next write reports it
	return unwritable(d.out.WriteByte('\n'))
}

func (d *drawing) shuffledFiles() []hub.File {
	files := slices.Clone(d.files)
	d.random.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
	return files
}

func (d *drawing) someFiles(opened int) string {
	if len(d.files) == 1 {
		return "its file"
	}
	return fmt.Sprintf("%d of its %d files", opened, len(d.files))
}

func (d *drawing) nameOf(file hub.File) string { return d.name + " " + file.Path }
