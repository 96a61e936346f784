package publish

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/failure"
)

const (
	partBytes  = 5 << 20
	s3Weights  = 2*partBytes + 7
	bucketName = "models"
)

func openBucket(t *testing.T) *Bucket {
	bucket, err := S3("s3://"+bucketName+"/bench", watchedLog(t))
	must(t, err)
	tuning := &bucket.Client.Tuning
	tuning.PartBytes, tuning.Tries, tuning.Backoff = partBytes, 3, time.Millisecond
	return bucket
}

// store is a real MinIO, and a client of it that shares no code with ours.
type store struct {
	*testbed.MinIO
	raw *minio.Core
}

// behindProxy returns a bucket whose requests pass through intercept.
func (s store) behindProxy(t *testing.T, intercept func(w http.ResponseWriter, r *http.Request, serve http.Handler)) *Bucket {
	target, _ := url.Parse(s.URL)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { intercept(w, r, forward) }))
	t.Cleanup(proxy.Close)
	t.Setenv("AWS_ENDPOINT_URL", proxy.URL)
	return openBucket(t)
}

func folderOf(model Model) string { return "bench/" + model.Name + "/" + testKey + "/" }

// objects returns all that is stored for a model, its lock too.
func (s store) objects(t *testing.T, model Model) contents {
	objects := contents{}
	for object := range s.raw.ListObjectsIter(t.Context(), bucketName, minio.ListObjectsOptions{Prefix: "bench/" + model.Name + "/", Recursive: true}) {
		must(t, object.Err)
		body, _, _, err := s.raw.GetObject(t.Context(), bucketName, object.Key, minio.GetObjectOptions{})
		must(t, err)
		objects[strings.TrimPrefix(object.Key, folderOf(model))], err = io.ReadAll(body)
		must(t, errors.Join(err, body.Close()))
	}
	return objects
}

func (s store) put(t *testing.T, key string, content []byte, metadata map[string]string) {
	_, err := s.raw.Client.PutObject(t.Context(), bucketName, key, bytes.NewReader(content), int64(len(content)), minio.PutObjectOptions{UserMetadata: metadata})
	must(t, err)
}

func (s store) openUploads(t *testing.T, key string) int {
	open, err := s.raw.ListMultipartUploads(t.Context(), bucketName, key, "", "", "", 100)
	must(t, err)
	return len(open.Uploads)
}

// wantExactly checks that the bucket holds the files, a true manifest and nothing else.
func (s store) wantExactly(t *testing.T, model Model, want contents) {
	t.Helper()
	got := s.objects(t, model)
	var listed struct {
		Files []struct{ Path, SHA256 string }
	}
	must(t, json.Unmarshal(got[manifestName], &listed))
	delete(got, manifestName)
	wantFiles(t, got, want)
	for _, file := range listed.Files {
		if file.SHA256 != fmt.Sprintf("%x", sha256.Sum256(want[file.Path])) {
			t.Errorf("the manifest has a wrong hash for %s", file.Path)
		}
	}
	if open := s.openUploads(t, folderOf(model)+weights); open > 0 || len(listed.Files) != len(want) {
		t.Errorf("%d uploads are open, and the manifest lists %d of %d files", open, len(listed.Files), len(want))
	}
}

func TestMinIO(t *testing.T) {
	server := testbed.StartMinIO(t)
	testbed.Setenv(t, server.Env())
	raw, err := minio.NewCore(strings.TrimPrefix(server.URL, "http://"),
		&minio.Options{Creds: credentials.NewStaticV4(server.AccessKey, server.SecretKey, ""), Region: server.Region})
	must(t, err)
	s := store{server, raw}
	t.Run("a missing bucket", s.missingBucket)
	t.Run("round trip", s.roundTrip)
	t.Run("mending", s.mending)
	t.Run("bad manifests", s.badManifests)
	t.Run("bad input", s.badInput)
	t.Run("faults on the way", s.faults)
	t.Run("concurrent uploads", s.concurrent)
	t.Run("an interrupt", s.interrupt)
	t.Run("a lost lock", s.lostLock)
	t.Run("memory", s.memory)
	t.Run("refusals", s.refusals)
	t.Run("least permission", s.leastPermission)
	t.Run("uploader killed", s.uploaderKilled)
	t.Run("server killed", s.serverKilled)
}

func (s store) missingBucket(t *testing.T) {
	for _, region := range []string{"", s.Region} {
		t.Setenv("AWS_REGION", region)
		t.Setenv("AWS_DEFAULT_REGION", "")
		name := "new" + region
		bucket, err := S3("s3://"+name, nil)
		must(t, err)
		model, files := newModel(t, "Tiny", 1, 100)
		must(t, bucket.Check(t.Context()))
		wantFound(t, bucket, model, false)
		if exists, err := s.raw.BucketExists(t.Context(), name); exists || err != nil {
			t.Fatalf("after looking, the bucket exists: %v, %v", exists, err)
		}
		must(t, bucket.Upload(t.Context(), model, nil))
		wantStored(t, bucket, model, files)
	}
}

func (s store) roundTrip(t *testing.T) {
	var mutex sync.Mutex
	var written []string
	bucket := s.behindProxy(t, func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		if _, name, ok := strings.Cut(r.URL.Path, testKey+"/"); ok && (r.Method == http.MethodPut || r.Method == http.MethodPost) {
			mutex.Lock()
			written = append(written, name)
			mutex.Unlock()
		}
		serve.ServeHTTP(w, r)
	})
	model, files := newModel(t, "Trip", 1, s3Weights)
	for range 2 {
		must(t, bucket.Upload(t.Context(), model, complete(t, files)))
	}
	// Six small files; the weights' start, three parts and end; the manifest.
	if len(written) != 12 || written[11] != manifestName {
		t.Errorf("wrote %q", written)
	}
	s.wantExactly(t, model, files)
	wantStored(t, bucket, model, files)
	wantError(t, bucket.Download(t.Context(), model, model.Dir, nil), failure.ErrInput, "not empty")
	wantFiles(t, readFolder(t, model.Dir), files)

	must(t, bucket.Check(t.Context()))
	if s.openUploads(t, "bench/.servebench-check") > 0 {
		t.Error("Check left an upload open")
	}
}

func (s store) mending(t *testing.T) {
	var weightsSent atomic.Int64
	bucket := s.behindProxy(t, func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, weights) {
			weightsSent.Add(r.ContentLength)
		}
		serve.ServeHTTP(w, r)
	})
	model, files := newModel(t, "Mended", 1, s3Weights)
	must(t, bucket.Upload(t.Context(), model, nil))
	config := folderOf(model) + "config.json"
	for _, damage := range []func(){
		func() { must(t, s.raw.RemoveObject(t.Context(), bucketName, config, minio.RemoveObjectOptions{})) },
		func() { s.put(t, config, []byte("[]\n"), nil) },
		func() { s.put(t, folderOf(model)+manifestName, []byte("{"), nil) },
	} {
		damage()
		s.put(t, folderOf(model)+"stray.safetensors", []byte("x"), nil)
		wantFound(t, bucket, model, false)
		must(t, bucket.Upload(t.Context(), model, complete(t, files)))
		s.wantExactly(t, model, files)
	}
	if weightsSent.Load() != s3Weights {
		t.Errorf("sent %d bytes of weights", weightsSent.Load())
	}

	s.put(t, config, []byte("[]\n"), map[string]string{"sha256": fmt.Sprintf("%x", sha256.Sum256(files["config.json"]))})
	dir := t.TempDir()
	wantError(t, bucket.Download(t.Context(), model, dir, nil), failure.ErrTransient, "config.json does not match")
	wantFiles(t, readFolder(t, dir), nil)
}

func (s store) badManifests(t *testing.T) {
	bucket, model := openBucket(t), Model{Name: "Bad", Key: testKey}
	must(t, bucket.Client.MakeBucket(t.Context()))
	listing := func(key string, size int, names ...string) []byte {
		var files []map[string]any
		for _, name := range names {
			files = append(files, map[string]any{"path": name, "size": size, "sha256": strings.Repeat("0", 64)})
		}
		content, _ := json.Marshal(map[string]any{"format": 1, "key": key, "files": files})
		return content
	}
	for words, content := range map[string][]byte{
		`"../a", which is not`: listing(testKey, 1, "../a"),
		`"/a", which is not`:   listing(testKey, 1, "/a"),
		`"a" twice`:            listing(testKey, 1, "a", "a"),
		"a file and a folder":  listing(testKey, 1, "a/b", "a"),
		"impossible size":      listing(testKey, -1, "a"),
		"lists 0 files":        listing(testKey, 1),
		"another model's":      listing("other", 1, "a"),
		"too large":            make([]byte, maxListBytes+1),
	} {
		s.put(t, folderOf(model)+manifestName, content, nil)
		wantFound(t, bucket, model, false)
		parent := t.TempDir()
		wantError(t, bucket.Download(t.Context(), model, filepath.Join(parent, "out"), nil), nil, words)
		wantFiles(t, readFolder(t, parent), nil)
	}
}

func (s store) badInput(t *testing.T) {
	bucket := openBucket(t)
	model, _ := newModel(t, "Input", 1, 100)
	for words, files := range map[string][]string{
		"no files": nil, "no such file": {"absent"}, "not a plain file name": {"../x"}, "not a regular file": {"templates"},
	} {
		bad := model
		bad.Files = files
		wantError(t, bucket.Upload(t.Context(), bad, nil), failure.ErrInput, words)
	}
	wantError(t, bucket.Upload(t.Context(), Model{Key: ".."}, nil), failure.ErrInput, "not a model's key")

	var once sync.Once
	err := bucket.Upload(t.Context(), model, func(int64, int64) {
		once.Do(func() { must(t, os.WriteFile(filepath.Join(model.Dir, weights), noise(2, 101), 0o666)) })
	})
	wantError(t, err, nil, "changed while")
	wantFound(t, bucket, model, false)
}

func (s store) faults(t *testing.T) {
	var seen sync.Map
	bucket := s.behindProxy(t, func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		first := func(fault string) bool { _, again := seen.LoadOrStore(fault, true); return !again }
		switch part := r.URL.Query().Get("partNumber"); {
		case (part == "1" && first("part flipped")) || (r.Method == http.MethodPut && r.ContentLength == 9000 && first("file flipped")):
			body, _ := io.ReadAll(r.Body)
			body[100] ^= 1
			r.Body = io.NopCloser(bytes.NewReader(body))
			serve.ServeHTTP(w, r)
		case part == "2" && first("dropped"):
			panic(http.ErrAbortHandler)
		case part == "3" && first("stalled"):
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		case r.Method == http.MethodPost && r.URL.Query().Has("uploadId") && first("reply lost"):
			serve.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
		case strings.HasPrefix(r.Header.Get("Range"), "bytes=5242880-") && first("cut short"):
			whole := httptest.NewRecorder()
			serve.ServeHTTP(whole, r)
			for name, values := range whole.Header() {
				w.Header()[name] = values
			}
			w.WriteHeader(whole.Code)
			_, _ = w.Write(whole.Body.Bytes()[:100_000])
		default:
			serve.ServeHTTP(w, r)
		}
	})
	bucket.Client.Tuning.Patience, bucket.Client.Tuning.Tries = 2*time.Second, 8
	model, files := newModel(t, "Faults", 1, s3Weights)
	must(t, bucket.Upload(t.Context(), model, complete(t, files)))
	wantStored(t, bucket, model, files)
	s.wantExactly(t, model, files)
}

// An outside quantizer may give other bytes for the same key.
func (s store) concurrent(t *testing.T) {
	var group errgroup.Group
	results := map[string]contents{}
	for seed := range byte(4) {
		bucket := openBucket(t)
		bucket.Client.Tuning.Lease = 10 * time.Second
		model, files := newModel(t, "Shared", 2*seed, s3Weights)
		results[string(files[weights][:16])] = files
		group.Go(func() error { return bucket.Upload(t.Context(), model, nil) })
	}
	must(t, group.Wait())
	model := Model{Name: "Shared"}
	s.wantExactly(t, model, results[string(s.objects(t, model)[weights][:16])])
}

// halfway returns a Progress that calls do once, in the middle of the weights.
func halfway(do func()) Progress {
	var once sync.Once
	return func(done, total int64) {
		if done > total/2 {
			once.Do(do)
		}
	}
}

func (s store) interrupt(t *testing.T) {
	bucket := openBucket(t)
	model, _ := newModel(t, "Interrupted", 1, s3Weights)
	ctx, interrupt := context.WithCancel(t.Context())
	if err := bucket.Upload(ctx, model, halfway(interrupt)); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	wantFound(t, bucket, model, false)
	for name := range s.objects(t, model) {
		if strings.HasSuffix(name, ".lock") || name == manifestName {
			t.Errorf("%s was left", name)
		}
	}
	if s.openUploads(t, folderOf(model)+weights) > 0 {
		t.Error("parts were left")
	}
}

func (s store) lostLock(t *testing.T) {
	client := openBucket(t).Client
	client.Tuning.Lease = 300 * time.Millisecond
	err := client.WithLock(t.Context(), "lost.lock", func(ctx context.Context) error {
		s.put(t, "lost.lock", []byte("another"), nil)
		<-ctx.Done()
		return ctx.Err()
	})
	wantError(t, err, failure.ErrTransient, "took over")
	if content, _ := client.Get(t.Context(), "lost.lock", 100); string(content) != "another" {
		t.Errorf("the other's lock is now %q", content)
	}
}

func (s store) memory(t *testing.T) {
	const size = 96 << 20
	bucket, err := S3("s3://"+bucketName, nil)
	must(t, err)
	model := Model{Name: "Large", Mode: "none", Key: "none-1", Dir: t.TempDir(), Files: []string{weights}}
	must(t, os.WriteFile(filepath.Join(model.Dir, weights), nil, 0o666))
	must(t, os.Truncate(filepath.Join(model.Dir, weights), size))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(t, bucket.Upload(t.Context(), model, nil))
	must(t, bucket.Download(t.Context(), model, t.TempDir(), nil))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size/8 {
		t.Errorf("allocated %d bytes to move %d", allocated, size)
	}
}

func (s store) refusals(t *testing.T) {
	for _, c := range [][3]string{
		{"AWS_SECRET_ACCESS_KEY", "hunter2", "refused the keys"},
		{"AWS_ACCESS_KEY_ID", "nobody", "refused the keys"},
		{"AWS_SESSION_TOKEN", "hunter2", "refused the keys"},
		{"AWS_SECRET_ACCESS_KEY", "", "only one of the two"},
		{"AWS_ENDPOINT_URL", strings.Replace(s.URL, "http", "https", 1), "does not speak TLS"},
	} {
		t.Setenv(c[0], c[1])
		wantError(t, openBucket(t).Check(t.Context()), failure.ErrInput, c[2])
		_, err := openBucket(t).Find(t.Context(), Model{Key: testKey})
		wantError(t, err, failure.ErrInput, c[2])
		testbed.Setenv(t, s.Env())
	}

	t.Setenv("AWS_SESSION_TOKEN", "hunter2")
	readOnly := s.behindProxy(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, "<ListBucketResult></ListBucketResult>")
			return
		}
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, "<Error><Code>AccessDenied</Code><Message>hunter2</Message></Error>")
	})
	wantError(t, readOnly.Check(t.Context()), failure.ErrInput, "cannot write to s3://models/bench/")

	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer other.Close()
	redirected := s.behindProxy(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
	})
	wantError(t, redirected.Check(t.Context()), failure.ErrInput, "redirects")
}

// The actions are those that docs/weights.md asks for.
func (s store) leastPermission(t *testing.T) {
	must(t, openBucket(t).Client.MakeBucket(t.Context()))
	allowing := func(actions string) *Bucket {
		role, err := credentials.NewSTSAssumeRole(s.URL, credentials.STSAssumeRoleOptions{
			AccessKey: s.AccessKey, SecretKey: s.SecretKey, Location: s.Region,
			Policy: `{"Version":"2012-10-17","Statement":[
				{"Effect":"Allow","Action":["s3:ListBucket"],"Resource":["arn:aws:s3:::models"],"Condition":{"StringLike":{"s3:prefix":["bench/*"]}}},
				{"Effect":"Allow","Action":[` + actions + `],"Resource":["arn:aws:s3:::models/bench/*"]}]}`,
		})
		must(t, err)
		keys, err := role.GetWithContext(nil)
		must(t, err)
		testbed.Setenv(t, []string{"AWS_ACCESS_KEY_ID=" + keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + keys.SecretAccessKey, "AWS_SESSION_TOKEN=" + keys.SessionToken})
		return openBucket(t)
	}
	model, files := newModel(t, "Least", 1, s3Weights)
	writer := allowing(`"s3:GetObject","s3:PutObject","s3:DeleteObject"`)
	must(t, writer.Check(t.Context()))
	must(t, writer.Upload(t.Context(), model, nil))
	s.wantExactly(t, model, files)

	reader := allowing(`"s3:GetObject"`)
	wantError(t, reader.Check(t.Context()), failure.ErrInput, "cannot write to s3://models/bench/")
	wantError(t, reader.Upload(t.Context(), model, nil), failure.ErrInput, "denied access")
	wantStored(t, reader, model, files)
}

// TestKilledUploader is the process that uploaderKilled starts.
func TestKilledUploader(t *testing.T) {
	dir := os.Getenv("KILLED_UPLOADER_DIR")
	if dir == "" {
		t.Skip("run by TestMinIO")
	}
	self, err := os.FindProcess(os.Getpid())
	must(t, err)
	model := Model{Name: "Killed", Key: testKey, Dir: dir, Files: []string{weights, "config.json"}}
	must(t, openBucket(t).Upload(t.Context(), model, halfway(func() { _ = self.Kill(); select {} })))
}

func (s store) uploaderKilled(t *testing.T) {
	model, files := newModel(t, "Killed", 1, s3Weights)
	uploader := exec.Command(os.Args[0], "-test.run=^TestKilledUploader$")
	uploader.Env = append(os.Environ(), "KILLED_UPLOADER_DIR="+model.Dir)
	if output, err := uploader.CombinedOutput(); err == nil || uploader.ProcessState.Exited() {
		t.Fatalf("the uploader was not killed: %s", output)
	}
	bucket := openBucket(t)
	wantFound(t, bucket, model, false)
	if s.openUploads(t, folderOf(model)+weights) != 1 {
		t.Fatal("the uploader left no upload to clean")
	}
	bucket.Client.Tuning.Lease = time.Second
	must(t, bucket.Upload(t.Context(), model, complete(t, files)))
	s.wantExactly(t, model, files)
}

func (s store) serverKilled(t *testing.T) {
	bucket := openBucket(t)
	model, files := newModel(t, "Outage", 1, s3Weights)
	wantError(t, bucket.Upload(t.Context(), model, halfway(s.Kill)), failure.ErrTransient, "connection")
	wantError(t, bucket.Check(t.Context()), failure.ErrTransient, "AWS_ENDPOINT_URL")
	s.Start(t)
	wantFound(t, bucket, model, false)

	// With tries to spare, the same upload carries on once the server is back.
	tuning := &bucket.Client.Tuning
	tuning.Tries, tuning.Backoff, tuning.Lease = 10, 100*time.Millisecond, time.Second
	killed, uploaded := make(chan struct{}), make(chan error, 1)
	go func() { uploaded <- bucket.Upload(t.Context(), model, halfway(func() { s.Kill(); close(killed) })) }()
	select {
	case <-killed:
	case err := <-uploaded:
		t.Fatalf("the upload ended early: %v", err)
	}
	s.Start(t)
	must(t, <-uploaded)
	s.wantExactly(t, model, files)
}
