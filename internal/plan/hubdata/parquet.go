package hubdata

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/internal/io/textfile/records"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/workload/rows"
)

// rowGroup is one of a Parquet file's.
type rowGroup struct {
	file   *records.Parquet
	remote *hub.Remote
	name   string
	index  int
}

// readParquet reads the same share of each chosen row group, so that groups of short rows weigh no more than others.
func (d *drawing) readParquet(ctx context.Context) (string, error) {
	var groups []rowGroup
	var opened int
	var listedRows int64
	for _, file := range d.shuffledFiles() {
		if opened >= sampledFiles && listedRows >= int64(d.query.Rows) {
			break
		}
		found, err := d.openParquet(ctx, file)
		if err != nil {
			return "", err
		}
		for _, group := range found {
			count, _ := group.file.Group(group.index)
			listedRows += count
		}
		groups, opened = append(groups, found...), opened+1
	}
	d.random.Shuffle(len(groups), func(i, j int) { groups[i], groups[j] = groups[j], groups[i] })
	var chosen int
	var count, size int64
	for _, group := range groups {
		moreRows, moreBytes := group.file.Group(group.index)
		if chosen >= places && count >= int64(d.query.Rows) && (size+moreBytes > budgetBytes || count+moreRows > budgetRows || chosen >= mostPlaces) {
			break
		}
		chosen, count, size = chosen+1, count+moreRows, size+moreBytes
	}
	share := min(1, max(min(budgetBytes/float64(max(size, 1)), budgetRows/float64(max(count, 1))), float64(d.query.Rows)/float64(max(count, 1))))
	// In the split's own order, a whole split is the same for any seed.
	slices.SortFunc(groups[:chosen], func(a, b rowGroup) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.index, b.index)) })
	for _, group := range groups[:chosen] {
		all, _ := group.file.Group(group.index)
		if err := group.file.EachRow(group.index, int64(math.Ceil(share*float64(all))), d.write); err != nil {
			return "", cmp.Or(group.remote.Err, error(&textfile.Error{Path: group.name, Err: err}))
		}
	}
	if int64(d.rows) == listedRows && opened == len(d.files) {
		return "", nil
	}
	part := fmt.Sprintf("%d of the %d row groups in %s", chosen, len(groups), d.someFiles(opened))
	if int64(d.rows) < count {
		part = "the start of " + part
	}
	return part, nil
}

func (d *drawing) openParquet(ctx context.Context, file hub.File) (groups []rowGroup, err error) {
	remote := d.dataset.Open(ctx, file)
	parquet, err := records.OpenParquet(remote, file.Size, requestBytes)
	if err != nil {
		return nil, cmp.Or(remote.Err, error(&textfile.Error{Path: d.nameOf(file), Err: err}))
	}
	needed, unread, err := rows.Columns(parquet.Columns(), d.query.Column)
	if err != nil {
		return nil, failure.Input("%s: %w", d.name, err)
	}
	parquet.Keep(needed)
	d.unread = unread
	for index := range parquet.Groups() {
		groups = append(groups, rowGroup{parquet, remote, d.nameOf(file), index})
	}
	return groups, nil
}
