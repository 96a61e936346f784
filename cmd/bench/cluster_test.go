package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/rogpeppe/go-internal/testscript"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/dev/testbed/cluster"
	"github.com/servebench/servebench/internal/dev/testbed/fakehub"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/results"
)

// TestCluster gives each script a namespace, in $NS, of one real cluster with MinIO and a Hub.
func TestCluster(t *testing.T) {
	c, store, hub := cluster.Start(t), testbed.StartMinIO(t), fakehub.Start()
	t.Cleanup(hub.Close)
	c.InstallKServe(t)
	files := map[string][]byte{"tokenizer.json": []byte("{}")}
	for name, content := range tinyModel() {
		files[name] = []byte(content)
	}
	hub.Put("org/tiny", false, files)
	hub.Put("datasets/org/set", true, map[string][]byte{"train.csv": []byte("id,ask\n1,Why is the sea salty?\n")})
	setup := func(env *testscript.Env) {
		for _, variable := range slices.Concat(store.Env(), hub.Env(env.WorkDir), []string{
			"HOME=" + env.WorkDir, "KUBECONFIG=" + c.Kubeconfig, "NS=" + c.Namespace(t), "INGRESS=" + c.Ingress,
		}) {
			name, value, _ := strings.Cut(variable, "=")
			env.Setenv(name, value)
		}
	}
	commands := clusterCommands(t, c)
	commands["exchanged"], commands["rated"], commands["hold"] = exchangedCommand(t, store), ratedCommand, holdCommand()
	commands["unseen"] = unseenCommand(t, c, store)
	commands["confine"], commands["damage"] = confineCommand(store), damageCommand(t, store)
	t.Run("together", func(t *testing.T) { runScripts(t, "testdata/cluster", setup, commands) })
	// These would disturb others, or be disturbed by them.
	t.Run("workers", func(t *testing.T) { runScripts(t, "testdata/cluster/workers", setup, commands) })
	t.Run("outage", func(t *testing.T) { runScripts(t, "testdata/cluster/outage", setup, commands) })
	t.Run("tune", func(t *testing.T) { runScripts(t, "testdata/cluster/tune", setup, commands) })
}

// rated RUN RATING BATTLES ANCHOR stores a rating.
func ratedCommand(ts *testscript.TestScript, _ bool, args []string) {
	run, err := results.Open(ts.MkAbs(args[0]))
	ts.Check(err)
	r := &run.Record
	r.CeloRating, r.CeloRatingAnchor = new(0.0), args[3]
	_, err = fmt.Sscan(args[1]+" "+args[2], r.CeloRating, &r.NumBattles)
	ts.Check(err)
	ts.Check(runfile.Save(run))
}

// hold RUN takes a run's lock, as another bench would; negated, it lets go.
func holdCommand() scriptCommand {
	var locks sync.Map
	return func(ts *testscript.TestScript, negated bool, args []string) {
		dir := ts.MkAbs(args[0])
		stored, _ := locks.LoadOrStore(dir, flock.New(dir, flock.SetFlag(os.O_RDONLY)))
		if lock := stored.(*flock.Flock); negated {
			ts.Check(lock.Unlock())
		} else {
			ts.Check(lock.Lock())
		}
	}
}

func storeClient(t *testing.T, store *testbed.MinIO) *minio.Client {
	client, err := minio.New(strings.TrimPrefix(store.URL, "http://"),
		&minio.Options{Creds: credentials.NewStaticV4(store.AccessKey, store.SecretKey, ""), Region: store.Region})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// exchanged RUN checks that the bucket holds files of the run's Jobs.
func exchangedCommand(t *testing.T, store *testbed.MinIO) scriptCommand {
	client := storeClient(t, store)
	return func(ts *testscript.TestScript, negated bool, args []string) {
		uid, _ := lookUp(readJSON(ts, args[0]+"/record.json"), "deployment.uid").(string)
		var keys []string
		for object := range client.ListObjects(t.Context(), "bench", minio.ListObjectsOptions{Prefix: "work/.runs/" + uid, Recursive: true}) {
			ts.Check(object.Err)
			keys = append(keys, object.Key)
		}
		if (len(keys) == 0) != negated {
			ts.Fatalf("the bucket holds %v", keys)
		}
	}
}

func clusterCommands(t *testing.T, c *cluster.Cluster) map[string]scriptCommand {
	// list gives kind/name for all that the namespace holds, apart from what Kubernetes puts in each.
	list := func(ts *testscript.TestScript) (objects []string) {
		for _, resource := range []string{
			"pods.v1.", "services.v1.", "secrets.v1.", "configmaps.v1.", "serviceaccounts.v1.",
			"deployments.v1.apps", "jobs.v1.batch", "inferenceservices.v1beta1.serving.kserve.io",
		} {
			kind, _ := schema.ParseResourceArg(resource)
			found, err := c.Dynamic.Resource(*kind).Namespace(ts.Getenv("NS")).List(context.Background(), metav1.ListOptions{})
			ts.Check(err)
			for _, object := range found.Items {
				if name := object.GetName(); name != "default" && name != "kube-root-ca.crt" {
					objects = append(objects, kind.Resource+"/"+name)
				}
			}
		}
		return objects
	}
	find := func(ts *testscript.TestScript, prefix string) string {
		objects := append(list(ts), "")
		return objects[slices.IndexFunc(objects, func(object string) bool { return object == "" || strings.HasPrefix(object, prefix) })]
	}
	return map[string]scriptCommand{
		// has PREFIX waits for an object whose kind/name begins so; negated, until there is none.
		"has": func(ts *testscript.TestScript, negated bool, args []string) {
			if !eventually(func() bool {
				time.Sleep(200 * time.Millisecond)
				return (find(ts, args[0]) == "") == negated
			}) {
				ts.Fatalf("the namespace holds %v", list(ts))
			}
		},
		"killpod": func(ts *testscript.TestScript, _ bool, args []string) {
			c.KillPod(t, ts.Getenv("NS"), strings.TrimPrefix(find(ts, "pods/"+args[0]), "pods/"))
		},
		"killserver": func(ts *testscript.TestScript, _ bool, _ []string) {
			for _, object := range list(ts) {
				if name, isPod := strings.CutPrefix(object, "pods/"); isPod && !strings.Contains(name, "-profile-") {
					c.KillPod(t, ts.Getenv("NS"), name)
				}
			}
		},
		// lapse JOB brings a deadline forward to now.
		"lapse": func(ts *testscript.TestScript, _ bool, args []string) {
			jobs := c.Dynamic.Resource(schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}).Namespace(ts.Getenv("NS"))
			_, err := jobs.Patch(context.Background(), args[0], types.MergePatchType, []byte(`{"spec": {"activeDeadlineSeconds": 1}}`), metav1.PatchOptions{})
			ts.Check(err)
		},
		"outage": func(*testscript.TestScript, bool, []string) { c.RestartAPIServer(t, time.Second) },
		// agree FILE FILE SHARE PATH... compares the figures of two records.
		"agree": func(ts *testscript.TestScript, _ bool, args []string) {
			share, _ := strconv.ParseFloat(args[2], 64)
			for _, path := range args[3:] {
				one, _ := lookUp(readJSON(ts, args[0]), path).(float64)
				other, _ := lookUp(readJSON(ts, args[1]), path).(float64)
				if ts.Logf("%s: %v and %v", path, one, other); !(other/one > 1-share && other/one < 1+share) {
					ts.Fatalf("they differ by more than %v", share)
				}
			}
		},
	}
}
