package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/rogpeppe/go-internal/testscript"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/dev/testbed/cluster"
)

// unseen TEXT checks that the runs' files in the bucket and the namespace's objects, Secrets apart, lack the text.
func unseenCommand(t *testing.T, c *cluster.Cluster, store *testbed.MinIO) scriptCommand {
	client := storeClient(t, store)
	return func(ts *testscript.TestScript, _ bool, args []string) {
		for _, resource := range []string{"pods.v1.", "services.v1.", "configmaps.v1.", "deployments.v1.apps", "jobs.v1.batch"} {
			kind, _ := schema.ParseResourceArg(resource)
			found, err := c.Dynamic.Resource(*kind).Namespace(ts.Getenv("NS")).List(t.Context(), metav1.ListOptions{})
			ts.Check(err)
			if text := fmt.Sprint(found.Items); strings.Contains(text, args[0]) {
				ts.Fatalf("%s holds %s", text, args[0])
			}
		}
		for entry := range client.ListObjects(t.Context(), "bench", minio.ListObjectsOptions{Prefix: "work/.runs/", Recursive: true}) {
			ts.Check(entry.Err)
			object, err := client.GetObject(t.Context(), "bench", entry.Key, minio.GetObjectOptions{})
			ts.Check(err)
			content, _ := io.ReadAll(object) // a run may have removed it since
			if _ = object.Close(); strings.Contains(string(content), args[0]) {
				ts.Fatalf("%s holds %s", entry.Key, args[0])
			}
		}
	}
}
