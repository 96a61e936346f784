package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// initializerImage is the one image that the agent plays itself.
const initializerImage = "kserve/storage-initializer"

// initializeStorage takes a URI and a folder, as KServe's storage initializer does, and returns an exit code.
func initializeStorage(ctx context.Context, l launch, log io.Writer) int {
	if len(l.command) != 2 {
		fmt.Fprintln(log, "Invalid number of arguments")
		return 1
	}
	fmt.Fprintf(log, "Copying contents of %s to local\n", l.command[0])
	if err := download(ctx, l.command[0], l.command[1], l.env); err != nil {
		fmt.Fprintln(log, err)
		return 1
	}
	return 0
}

// download asks about the whole bucket, lists by plain prefix and skips empty objects, which are the original's traps.
func download(ctx context.Context, uri, folder string, env map[string]string) error {
	location, ok := strings.CutPrefix(uri, "s3://")
	if !ok {
		return fmt.Errorf("cannot recognize storage type for %s", uri)
	}
	if env["AWS_ACCESS_KEY_ID"] == "" {
		return errors.New("unable to locate credentials")
	}
	endpoint, err := url.Parse(env["AWS_ENDPOINT_URL"])
	if err != nil || !net.ParseIP(endpoint.Hostname()).IsLoopback() {
		return fmt.Errorf("the test cluster reaches only stores on loopback, not %q", env["AWS_ENDPOINT_URL"])
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds:  credentials.NewStaticV4(env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"], ""),
		Secure: endpoint.Scheme == "https", Region: env["AWS_DEFAULT_REGION"], Transport: &http.Transport{DisableKeepAlives: true},
	})
	if err != nil {
		return err
	}
	bucket, prefix, _ := strings.Cut(location, "/")
	if _, err := client.BucketExists(ctx, bucket); err != nil {
		return fmt.Errorf("calling the HeadBucket operation: %w", err)
	}
	found := false
	for item := range client.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		if item.Err != nil {
			return item.Err
		}
		if item.Size == 0 {
			continue
		}
		name := strings.TrimLeft(strings.TrimPrefix(item.Key, prefix), "/")
		if name == "" {
			name = path.Base(item.Key)
		}
		if !filepath.IsLocal(name) {
			return fmt.Errorf("the key %q leads out of the folder", item.Key)
		}
		if err := client.FGetObject(ctx, bucket, item.Key, filepath.Join(folder, name), minio.GetObjectOptions{}); err != nil {
			return err
		}
		found = true
	}
	if !found {
		return fmt.Errorf("failed to fetch model. No model found in %s", prefix)
	}
	return nil
}
