package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/internal/weights/publish/s3"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
	"github.com/servebench/servebench/results"
)

const maxSnapshotBytes = 64 << 20

// snapshot is a run as one side of a mirror last saw it. It is written after the files that it lists.
type snapshot struct {
	Record json.RawMessage
	Notes  []string
	Files  []transfer.File
	// The rest comes only from a worker. Outcome is set at its end.
	Lines     []string
	Balanced  bool
	Parcels   int
	Progress  []string
	Figures   []progress.Figure
	Remaining time.Duration
	Outcome   results.Outcome
	Error     string
}

// mirror carries a run folder's files one way through S3.
type mirror struct {
	client *s3.Client
	prefix string
	dir    string
	// files are those that both sides have, and versions their sizes and times here.
	files    []transfer.File
	versions map[string]string
	// parcels counts those sent or received.
	parcels int
}

func runPrefix(bucket *publish.Bucket, uid string) string {
	return bucket.Prefix + ".runs/" + uid + "/"
}

// changed lists the finished files under the folders that are new since the last call.
func (m *mirror) changed(folders ...string) (names []string) {
	if m.versions == nil {
		m.versions = map[string]string{}
	}
	for _, folder := range folders {
		_ = fs.WalkDir(os.DirFS(m.dir), folder, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || strings.HasSuffix(name, runpath.PartialSuffix) {
				return nil //nolint:nilerr // a run need not have the folder yet
			}
			if stat, err := os.Stat(filepath.Join(m.dir, name)); err == nil && m.versions[name] != fmt.Sprint(stat.Size(), stat.ModTime()) {
				m.versions[name], names = fmt.Sprint(stat.Size(), stat.ModTime()), append(names, name)
			}
			return nil
		})
	}
	return names
}

// Objects are named by their content, so one that is being read is never replaced.
func (m *mirror) key(file transfer.File) string { return m.prefix + "files/" + file.SHA256 }

func (m *mirror) push(ctx context.Context, folders ...string) error {
	names := m.changed(folders...)
	if len(names) == 0 {
		return nil
	}
	files, err := transfer.Hash(ctx, m.dir, names)
	for _, file := range files {
		if err == nil {
			err = m.put(ctx, file)
		}
	}
	if err != nil {
		// The next push must try these again, or a record would arrive without its samples.
		for _, name := range names {
			delete(m.versions, name)
		}
	}
	return err
}

// pushAs sends a file from outside the folder, which the other side gets under the name.
func (m *mirror) pushAs(ctx context.Context, path, name string) error {
	files, err := transfer.Hash(ctx, filepath.Dir(path), []string{filepath.Base(path)})
	if err != nil {
		return err
	}
	files[0].Path = name
	return m.put(ctx, files[0])
}

func (m *mirror) put(ctx context.Context, file transfer.File) error {
	err := m.client.PutFile(ctx, m.key(file), file, nil)
	if err == nil {
		m.note(file)
	}
	return err
}

func (m *mirror) note(file transfer.File) {
	m.files = append(slices.DeleteFunc(slices.Clone(m.files), func(other transfer.File) bool { return other.Path == file.Path }), file)
}

// pull takes only files under the folders, whatever the other side lists.
func (m *mirror) pull(ctx context.Context, files []transfer.File, folders ...string) error {
	for _, file := range files {
		if folder, _, _ := strings.Cut(file.Path, "/"); !transfer.SafePath(file.Path) || !slices.Contains(folders, folder) {
			return fmt.Errorf("the bucket lists %q, which is no file of a run", file.Path)
		}
		if slices.ContainsFunc(m.files, func(held transfer.File) bool { return held.Path == file.Path && held.SHA256 == file.SHA256 }) {
			continue
		}
		path := filepath.Join(m.dir, file.Path)
		incoming := filepath.Join(filepath.Dir(path), ".incoming")
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.RemoveAll(incoming))
		if err == nil {
			err = m.client.GetFile(ctx, m.key(file), file, incoming, nil)
		}
		if err == nil {
			err = os.Rename(incoming, path)
		}
		if err != nil {
			return err
		}
		m.note(file)
	}
	return nil
}

func (m *mirror) write(ctx context.Context, name string, state snapshot) error {
	encoded, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return m.client.Put(ctx, m.prefix+name, encoded)
}

func (m *mirror) read(ctx context.Context, name string) (state snapshot, err error) {
	encoded, err := m.client.Get(ctx, m.prefix+name, maxSnapshotBytes)
	if err == nil {
		err = json.Unmarshal(encoded, &state)
	}
	return state, err
}

func removePrefix(ctx context.Context, client *s3.Client, prefix string) error {
	keys, err := client.List(ctx, prefix)
	for _, key := range keys {
		if err == nil {
			err = client.Remove(ctx, key)
		}
	}
	if errors.Is(err, s3.ErrNotFound) {
		return nil
	}
	return err
}
