package outfile

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/servebench/servebench/internal/failure"
)

// A page ends with the digests of itself and its pictures, so the proof of who wrote them travels with the folder.
const listStart, listEnd = "<!-- Written by servebench:", " -->\n"

// Page is an HTML file and the pictures beside it.
type Page struct {
	Name     string
	HTML     []byte
	Pictures map[string][]byte
	// IsChart knows every name, without its extension, that a picture of such a page can have.
	IsChart func(name string) bool
}

// WriteTo replaces an earlier page of that name and all its pictures. If any other file is in the way, it changes nothing.
func (p Page) WriteTo(dir string) error {
	names := append([]string{p.Name}, slices.Sorted(maps.Keys(p.Pictures))...)
	pending := make([]*renameio.PendingFile, len(names))
	for i, name := range names {
		content := p.Pictures[name]
		if name == p.Name {
			content = p.withList()
		}
		file, err := start(filepath.Join(dir, name))
		if err == nil {
			defer func() { _ = file.Cleanup() }()
			_, err = file.Write(content)
		}
		if pending[i] = file; err != nil {
			return fmt.Errorf("write %s: %w", filepath.Join(dir, name), err)
		}
	}
	ours := p.earlierFiles(dir)
	for _, name := range names {
		if path := filepath.Join(dir, name); exists(path) && !slices.Contains(ours, name) {
			return failure.Input("the report would replace %s, which bench did not write there or which was changed since; move that file, or name another folder", path)
		}
	}
	// Old pictures go, then the page changes, then new pictures come: after a kill, the page still lists whatever is there.
	for _, name := range ours {
		if name == p.Name {
			continue
		}
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("remove an earlier report's chart: %w", err)
		}
	}
	for i, file := range pending {
		if err := file.CloseAtomicallyReplace(); err != nil {
			return fmt.Errorf("write %s: %w", filepath.Join(dir, names[i]), err)
		}
	}
	return nil
}

func entry(name string, content []byte) string {
	// Git and editors change line endings, which changes no content.
	sum := sha256.Sum256(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")))
	return fmt.Sprintf("%s=%x", name, sum[:8])
}

func (p Page) withList() []byte {
	entries := []string{listStart, entry(p.Name, p.HTML)}
	for _, name := range slices.Sorted(maps.Keys(p.Pictures)) {
		entries = append(entries, entry(name, p.Pictures[name]))
	}
	return append(slices.Clip(p.HTML), strings.Join(entries, " ")+listEnd...)
}

// earlierFiles lists the folder's page and pictures that are as bench wrote them.
func (p Page) earlierFiles(dir string) (ours []string) {
	page := readRegular(filepath.Join(dir, p.Name))
	at := bytes.LastIndex(page, []byte(listStart))
	if at < 0 {
		return p.format1Files(dir, page)
	}
	list, after, _ := strings.Cut(string(page[at+len(listStart):]), strings.TrimSpace(listEnd))
	unlisted := append(slices.Clip(page[:at]), strings.TrimSpace(after)...)
	for _, listed := range strings.Fields(list) {
		name, _, _ := strings.Cut(listed, "=")
		content := unlisted
		if name != p.Name {
			content = readRegular(filepath.Join(dir, name))
		}
		if filepath.Base(name) == name && entry(name, content) == listed {
			ours = append(ours, name)
		}
	}
	return ours
}

// format1Files is earlierFiles for a stored run's page that has no list. Its charts are pairs, whose SVG names the plotting library.
func (p Page) format1Files(dir string, page []byte) []string {
	if !bytes.Contains(page, []byte("Made by servebench.</footer>")) {
		return nil
	}
	ours := []string{p.Name}
	entries, _ := os.ReadDir(dir)
	for _, file := range entries {
		chart, found := strings.CutSuffix(file.Name(), ".svg")
		if found && p.IsChart(chart) && bytes.Contains(readRegular(filepath.Join(dir, file.Name())), []byte("Plotinum VG")) {
			ours = append(ours, chart+".svg", chart+".png")
		}
	}
	return ours
}

// readRegular returns nothing for a link or a pipe, which bench never writes.
func readRegular(path string) []byte {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := os.ReadFile(path)
	return content
}
