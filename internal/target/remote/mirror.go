package remote

// Brings home what the agent has measured.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
	"github.com/servebench/servebench/results"
)

// mirror keeps a run's folder in step with its copy on the host.
type mirror struct {
	link   *Link
	folder string
	run    *runstore.Run
	// recordStamp and files are the copy's, as last brought home.
	recordStamp string
	files       map[string]Entry
	notes       []string
}

// mirrored reports a file that the stages write. The host gets to write no other here.
func mirrored(name string) bool {
	beside := []string{runstore.ServerLogFile, runstore.QuantizeLogFile, runstore.FlaggedFile, runpath.LaterSlices}
	return transfer.SafePath(name) && path.Base(name)[0] != '.' && (strings.HasPrefix(name, runpath.SamplesFolder+"/") || slices.Contains(beside, name))
}

// seed makes the copy from the run's own files.
func (m *mirror) seed(ctx context.Context) error {
	names, err := filesUnder(m.run.Dir)
	names = slices.DeleteFunc(names, func(name string) bool { return !mirrored(filepath.ToSlash(name)) })
	if err = cmp.Or(err, m.link.remove(ctx, m.folder)); err == nil && len(names) > 0 {
		err = m.link.upload(ctx, m.run.Dir, names, m.folder, nil)
	}
	if err == nil {
		m.files, err = m.link.list(ctx, m.folder)
	}
	return err
}

// pull reads the record first and stores it last, so that it never names samples which are not here.
func (m *mirror) pull(ctx context.Context) error {
	record, err := call[Piece](ctx, m.link, "Read", Piece{Path: path.Join(m.folder, runpath.Record), Stamp: m.recordStamp})
	// A copy without a record is still being seeded, and has less than our own files.
	if err != nil || record.Stamp == "" {
		return err
	}
	files, err := m.link.list(ctx, m.folder)
	if err != nil {
		return err
	}
	for name, entry := range files {
		if mirrored(name) && entry != m.files[name] {
			if err := m.pullFile(ctx, name, entry.Size, files); err != nil {
				return fmt.Errorf("cannot bring %s home: %w", name, err)
			}
		}
	}
	partial, _ := fs.Glob(os.DirFS(m.run.Dir), runpath.SamplesFolder+"/*"+runpath.PartialSuffix)
	for _, name := range slices.AppendSeq(partial, maps.Keys(m.files)) {
		if _, kept := files[name]; !kept && mirrored(name) {
			_ = os.Remove(m.run.Path(name)) // it may have been renamed
		}
	}
	if m.files = files; record.Data == nil {
		return nil
	}
	m.recordStamp = record.Stamp
	return m.adopt(record.Data)
}

// pullFile takes only what was added, and the whole if that turns out not to fit.
func (m *mirror) pullFile(ctx context.Context, name string, size int64, listed map[string]Entry) error {
	local, theirs := m.run.Path(name), path.Join(m.folder, name)
	if err := os.MkdirAll(filepath.Dir(local), 0o755); err != nil {
		return err
	}
	if _, writing := listed[name+runpath.PartialSuffix]; !writing && !isFile(local) {
		_ = os.Rename(local+runpath.PartialSuffix, local) // most of a series has come under that name
	}
	file, err := os.OpenFile(local, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	for _, offset := range []int64{min(info.Size(), size), 0} {
		if err := file.Truncate(offset); err != nil {
			return err
		}
		for offset < size {
			piece, err := call[Piece](ctx, m.link, "Read", Piece{Path: theirs, Offset: offset, Length: min(size-offset, pieceBytes)})
			if err != nil || len(piece.Data) == 0 { // it has changed since, and the next listing will tell
				return err
			}
			if _, err := file.WriteAt(piece.Data, offset); err != nil {
				return err
			}
			offset += int64(len(piece.Data))
		}
		// These only grow, for hours, and a series is checked once it has its name.
		if strings.HasSuffix(name, runpath.PartialSuffix) || strings.HasSuffix(name, ".log") {
			return nil
		}
		want, err := call[string](ctx, m.link, "Digest", Piece{Path: theirs, Length: size})
		got, readErr := digestOf(local, size)
		if err != nil || readErr != nil || got == want || want == "" {
			return errors.Join(err, readErr)
		}
	}
	return nil // it is being rewritten, and so will be listed as changed
}

// adopt keeps the stages and the verdict, which are this side's work, and the user's own tags and names for files.
func (m *mirror) adopt(encoded []byte) error {
	var theirs results.Record
	if err := json.Unmarshal(encoded, &theirs); err != nil {
		return fmt.Errorf("cannot read the record from %s: %w", m.link.Name(), err)
	}
	ours := &m.run.Record
	theirs.Stages, theirs.Outcome, theirs.Gate = ours.Stages, ours.Outcome, ours.Gate
	theirs.Tags, theirs.Workload.Source = ours.Tags, ours.Workload.Source
	for key, value := range theirs.Load {
		if strings.Contains(value, m.link.root+"/files/") {
			theirs.Load[key] = ours.Load[key]
		}
	}
	*ours = theirs
	reporter := m.run.Progress
	reporter.DropNotes(slices.DeleteFunc(m.notes, func(note string) bool { return slices.Contains(theirs.Notes, note) })...)
	m.notes = slices.Clone(theirs.Notes)
	reporter.NoteAll(theirs.Notes)
	return m.run.Save()
}
