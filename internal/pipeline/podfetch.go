package pipeline

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/scenarios"
)

// FetchInto fills a pod's volume from a published model's S3 address, or from repo@commit.
func FetchInto(ctx context.Context, source, dir string, view View) error {
	// A restarted pod runs its init containers again.
	marker := filepath.Join(dir, ".fetched")
	if _, err := os.Stat(marker); err == nil {
		return nil
	}
	if err := fetchInto(ctx, source, dir, view); err != nil {
		return err
	}
	return os.WriteFile(marker, nil, 0o644)
}

func fetchInto(ctx context.Context, source, dir string, view View) error {
	s := scenarios.Default()
	j := newJob(s, Options{View: view}, false)
	if place, isS3 := strings.CutPrefix(source, "s3://"); isS3 {
		place = path.Clean(place)
		bucket, err := publish.S3("s3://"+path.Dir(path.Dir(place)), j.log)
		if err != nil {
			return err
		}
		return bucket.Download(ctx, publish.Model{Name: path.Base(path.Dir(place)), Key: path.Base(place)}, dir, j.byteProgress())
	}
	s.Model, s.Revision, _ = strings.Cut(source, "@")
	s.Deploy.Target = "local"
	_, err := Quantize(ctx, s, dir, os.Stderr, view)
	return err
}
