package remote

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/secret"
)

const pieceBytes = 1 << 20

// sendOnce copies the named files of a local folder, unless the host has them, and returns the folder there.
// That keeps the local one's name, which may be the model's. Files that change get a new one.
func (l *Link) sendOnce(ctx context.Context, dir string, names []string) (string, error) {
	key := sha256.New()
	fmt.Fprintf(key, "%q %q", secret.MachineID(), dir)
	for _, name := range names {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil {
			return "", failure.Input("cannot send a file to %s: %w", l.Name(), err)
		}
		fmt.Fprintf(key, "%q %s", name, stampOf(info))
	}
	parcel := fmt.Sprintf("files/%x", key.Sum(nil)[:12])
	folder, receipt := path.Join(parcel, filepath.Base(dir)), parcel+".whole"
	release, err := awaitTurn(ctx, l.settings.Host+" "+parcel, nil)
	if err != nil {
		return "", err
	}
	defer release()
	had, err := l.list(ctx, folder)
	if err != nil {
		return "", err
	}
	if whole, err := l.Read(ctx, receipt); err != nil || len(whole) > 0 && len(had) >= len(names) {
		return path.Join(l.root, folder), err
	}
	if err := l.upload(ctx, dir, names, folder, had); err != nil {
		return "", err
	}
	return path.Join(l.root, folder), l.post(ctx, receipt, []byte(dir))
}

// upload goes on from the parts that the host has, and checks each file by its digest.
func (l *Link) upload(ctx context.Context, dir string, names []string, folder string, had map[string]Entry) error {
	var total, done int64
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
			total += max(info.Size()-had[filepath.ToSlash(name)].Size, 0)
		}
	}
	if err := l.checkRoom(ctx, uint64(total)); err != nil {
		return err
	}
	show := l.progress.Bytes()
	for _, name := range names {
		from, to := filepath.Join(dir, name), path.Join(folder, filepath.ToSlash(name))
		sent := func(bytes int) {
			done += int64(bytes)
			show(min(done, total), total)
		}
		err := l.uploadFile(ctx, from, to, had[filepath.ToSlash(name)].Size, sent)
		if errors.Is(err, errDamaged) {
			if err = l.remove(ctx, to); err == nil {
				err = l.uploadFile(ctx, from, to, 0, sent)
			}
		}
		if err != nil {
			return fmt.Errorf("cannot send %s: %w", from, err)
		}
	}
	return nil
}

var errDamaged = errors.New("it did not arrive whole")

func (l *Link) uploadFile(ctx context.Context, from, to string, offset int64, sent func(bytes int)) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	sum := sha256.New()
	if offset, err = io.Copy(sum, io.LimitReader(file, offset)); err != nil {
		return err
	}
	for last := false; !last; {
		data, err := io.ReadAll(io.LimitReader(io.TeeReader(file, sum), pieceBytes))
		if err == nil {
			_, err = call[bool](ctx, l, "Write", Piece{Path: to, Offset: offset, Data: data, Executable: info.Mode()&0o100 != 0, ModTime: info.ModTime()})
		}
		if err != nil {
			return err
		}
		offset, last = offset+int64(len(data)), len(data) < pieceBytes
		sent(len(data))
	}
	digest, err := call[string](ctx, l, "Digest", Piece{Path: to, Length: offset + 1})
	if err == nil && digest != fmt.Sprintf("%x", sum.Sum(nil)) {
		return errDamaged
	}
	return err
}

// filesUnder follows links to files, as a Hub cache has them, and leaves out what is hidden, such as .git.
func filesUnder(dir string) (names []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.Name()[0] == '.' && entry.IsDir():
			return fs.SkipDir
		case entry.Name()[0] != '.' && isFile(filepath.Join(dir, name)):
			names = append(names, filepath.FromSlash(name))
		}
		return nil
	})
	return names, err
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
