// Package publish keeps a model's folder in S3-compatible storage or on the Hugging Face Hub, and finds it there
// again. A model that is only partly there is never found.
package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/servebench/servebench/internal/failure"
)

// Model is a folder of weights. Find, Download and Location use only Name, Mode and Key.
type Model struct {
	Name  string // the source's last name, such as Mistral-Small-24B
	Mode  string // such as fp8, fp8-block, q8_0 or none
	Key   string // identifies the source's revision, the mode and its options
	Dir   string
	Files []string // slash-separated and relative to Dir; they may be symbolic links
}

// Progress is told the bytes moved and the bytes in all. It may be nil and is never called concurrently.
// The count falls when bytes have to be moved again.
type Progress = func(done, total int64)

// Store is a place that keeps models.
type Store interface {
	// Check tests credentials, reachability and permission. It is cheap and leaves nothing behind.
	Check(ctx context.Context) error
	// Find reports whether the whole result of the model's key is there.
	Find(ctx context.Context, model Model) (bool, error)
	// Download fills an empty or missing folder with verified files. After a failure the folder is empty.
	Download(ctx context.Context, model Model, dir string, progress Progress) error
	// Upload sends what the store lacks.
	Upload(ctx context.Context, model Model, progress Progress) error
	// Location is the model's address: s3://bucket/prefix/Name/Key/ or org/Name-MODE.
	Location(model Model) string
}

// maxListBytes limits a manifest or a receipt.
const maxListBytes = 16 << 20

var (
	keyPattern     = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	unfitForAnyURL = regexp.MustCompile(`[^\w.-]+`)
	punctuationRun = regexp.MustCompile(`[.-]{2,}`)
)

func (m Model) checkKey() error {
	if !keyPattern.MatchString(m.Key) {
		return failure.Input("%.100q is not a model's key", m.Key)
	}
	return nil
}

// plainName turns a name, which may be any folder's, into one that both a Hub repo and a URL can hold.
func plainName(name string, maxBytes int) string {
	name = punctuationRun.ReplaceAllString(unfitForAnyURL.ReplaceAllString(name, "-"), "-")
	if name = strings.Trim(name[:min(len(name), maxBytes)], ".-"); name == "" {
		return "model"
	}
	return name
}

// fillEmpty has fill write into a folder that holds nothing yet, and empties it again if that fails.
func fillEmpty(dir string, fill func() error) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(dir, 0o777)
	}
	if err != nil {
		return fmt.Errorf("cannot download the model: %w", err)
	}
	if len(entries) > 0 {
		return failure.Input("%s is not empty; give an empty folder for the download", dir)
	}
	if err = fill(); err != nil {
		entries, _ = os.ReadDir(dir)
		for _, entry := range entries {
			os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
	return err
}
