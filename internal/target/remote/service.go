package remote

// The host's end of a link. It keeps no state, so a new connection goes on where a dropped one ended.

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/servebench/servebench/internal/host/machine"
)

// Serve answers a link on standard input and output, until that ends. Paths are relative to the current folder.
func Serve(in io.ReadCloser, out io.Writer) error {
	server := rpc.NewServer()
	if err := server.Register(Service{}); err != nil {
		return err
	}
	root, err := os.Getwd()
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(out, "%sready %q\n", marker, root); err != nil {
		return err
	}
	server.ServeConn(struct {
		io.ReadCloser
		io.Writer
	}{in, out})
	return nil
}

// Service holds the calls. Each may be repeated, since its answer may be lost.
type Service struct{}

// Piece is a part of a file.
type Piece struct {
	Path   string
	Offset int64
	// Length is the most to read, or zero for all.
	Length int64
	Data   []byte
	// Stamp changes with the file. A read that gives the present one gets no data, and a missing file has none.
	Stamp      string
	Executable bool
	// ModTime goes with a write, since it is part of what tells one set of weights from another.
	ModTime time.Time
}

// Entry is a file of a listing.
type Entry struct {
	Size  int64
	Stamp string
}

func stampOf(info fs.FileInfo) string {
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ino)
}

// Ping renews a lease, if one is named.
func (s Service) Ping(lease string, _ *bool) error {
	if lease != "" {
		_ = renameio.WriteFile(lease, []byte(rand.Text()), 0o600, renameio.WithTempDir(filepath.Dir(lease))) // the agent ends without it
	}
	return nil
}

// Post replaces a file, whole or not at all.
func (Service) Post(p Piece, _ *bool) error {
	if err := os.MkdirAll(filepath.Dir(p.Path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(p.Path, p.Data, 0o600, renameio.WithTempDir(filepath.Dir(p.Path)))
}

// Write puts a piece in its place.
func (Service) Write(p Piece, _ *bool) error {
	if err := os.MkdirAll(filepath.Dir(p.Path), 0o700); err != nil {
		return err
	}
	// A container may read it as another user; the folders above it keep everybody else out.
	mode := fs.FileMode(0o644)
	if p.Executable {
		mode = 0o755
	}
	file, err := os.OpenFile(p.Path, os.O_WRONLY|os.O_CREATE, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(p.Data, p.Offset)
	return errors.Join(err, file.Close(), os.Chtimes(p.Path, time.Time{}, p.ModTime))
}

// Read gives a piece.
func (Service) Read(p Piece, found *Piece) error {
	file, err := openFresh(p.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if found.Stamp = stampOf(info); found.Stamp == p.Stamp {
		return nil
	}
	if p.Length == 0 {
		p.Length = mostRead
	}
	found.Data, err = io.ReadAll(io.NewSectionReader(file, p.Offset, p.Length))
	return err
}

// mostRead is more than any record.
const mostRead = 512 << 20

// openFresh first opens the folder, which makes a network file system forget that the file was missing.
func openFresh(path string) (*os.File, error) {
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Close()
	}
	return os.Open(path)
}

// Digest is that of a file's first bytes; empty if it is missing.
func (Service) Digest(p Piece, digest *string) (err error) {
	if *digest, err = digestOf(p.Path, p.Length); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func digestOf(path string, length int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, io.LimitReader(file, length))
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// List gives the files under a folder, which may be missing or changing.
func (Service) List(folder string, entries *map[string]Entry) error {
	*entries = map[string]Entry{}
	return fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err == nil && info.Mode().IsRegular() {
			(*entries)[name] = Entry{info.Size(), stampOf(info)}
		}
		return err
	})
}

// Remove takes a file or a whole folder, under the current one.
func (Service) Remove(path string, _ *bool) error {
	if !filepath.IsLocal(path) || filepath.Dir(path) == "." {
		return fmt.Errorf("%q is not bench's to remove", path)
	}
	return os.RemoveAll(path)
}

// Free gives the bytes that are left on the disk.
func (Service) Free(_ bool, free *uint64) (err error) {
	*free, err = machine.FreeSpace(".")
	return err
}

// Command is a program to run, without a shell.
type Command struct {
	Args  []string
	Input []byte
	// PIDFile makes it outlive the link, with its output in Log. It is not started if that file exists.
	PIDFile, Log string
}

// Run gives the output, or else an error with the program's complaint.
func (Service) Run(c Command, output *string) error {
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	if c.PIDFile != "" {
		return detach(cmd, c)
	}
	var complaint bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(c.Input), &complaint
	out, err := cmd.Output()
	if *output = string(out); err != nil && complaint.Len() > 0 {
		return fmt.Errorf("%.1000s", bytes.TrimSpace(complaint.Bytes()))
	}
	return err
}

func detach(cmd *exec.Cmd, c Command) error {
	pid, err := os.OpenFile(c.PIDFile, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer pid.Close()
	log, err := os.Create(c.Log)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	_, err = pid.WriteString(strconv.Itoa(cmd.Process.Pid))
	return err
}
