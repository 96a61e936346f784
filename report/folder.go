package report

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
)

var pictureFormats = map[string]func(*chart) ([]byte, error){".png": (*chart).png, ".svg": (*chart).svg}

// writeFolder writes a page and its charts' pictures, and removes the owned pictures that it does not write.
// Everything is drawn first, so that a failure to draw leaves an earlier report as it was.
func writeFolder(dir, pageName string, html []byte, charts []*chart, owned []string) error {
	files := map[string][]byte{}
	for extension, encode := range pictureFormats {
		for _, file := range owned {
			files[file+extension] = nil
		}
		for _, c := range charts {
			var err error
			if files[c.file+extension], err = encode(c); err != nil {
				return fmt.Errorf("draw %s: %w", c.file+extension, err)
			}
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fmt.Errorf("create the report's folder: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(dir, name)
		if files[name] != nil {
			if err := writeWhole(path, files[name]); err != nil {
				return err
			}
		} else if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("remove an earlier report's chart: %w", err)
		}
	}
	return writeWhole(filepath.Join(dir, pageName), html)
}

func writeWhole(path string, data []byte) error {
	if err := renameio.WriteFile(path, data, 0o666, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}
