package testbed

import (
	"bytes"
	"crypto/rand"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const minioStartTimeout = time.Minute

// MinIO is a real MinIO server on loopback, with keys and a data folder of its own.
type MinIO struct {
	URL       string // http://127.0.0.1:PORT
	AccessKey string
	SecretKey string
	Region    string

	program, dir string
	process      *os.Process
	ended        chan struct{}
}

// StartMinIO runs a server until the test ends, or ends the test as Missing does.
func StartMinIO(t testing.TB) *MinIO {
	t.Helper()
	program := Program(t, "minio", "run `micromamba install -c conda-forge minio-server`")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	m := &MinIO{
		URL: "http://" + listener.Addr().String(), AccessKey: rand.Text()[:20], SecretKey: rand.Text(), Region: "us-east-1",
		program: program, dir: t.TempDir(),
	}
	t.Cleanup(m.Kill)
	m.Start(t)
	return m
}

// Start runs a killed server again, on the same port and data.
func (m *MinIO) Start(t testing.TB) {
	t.Helper()
	var output bytes.Buffer
	command := exec.Command(m.program, "server", filepath.Join(m.dir, "data"), "--quiet", "--address", strings.TrimPrefix(m.URL, "http://"))
	command.Env = []string{
		"HOME=" + m.dir, "MINIO_ROOT_USER=" + m.AccessKey, "MINIO_ROOT_PASSWORD=" + m.SecretKey,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off",
	}
	command.Stdout, command.Stderr = &output, &output
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	m.process, m.ended = command.Process, ended
	go func() {
		_ = command.Wait()
		close(ended)
	}()
	for deadline := time.After(minioStartTimeout); !m.ready(); {
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-deadline:
			m.Kill()
		case <-ended:
		}
		t.Fatalf("MinIO did not start:\n%s", &output)
	}
}

// ready asks the cluster route, since the others answer before the store takes writes.
func (m *MinIO) ready() bool {
	response, err := (&http.Client{Timeout: time.Second}).Get(m.URL + "/minio/health/cluster")
	if err != nil {
		return false
	}
	response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// Kill ends the server as a power cut would, and waits until it is gone.
func (m *MinIO) Kill() {
	if m.process != nil {
		_ = m.process.Kill()
		<-m.ended
	}
}

// Env returns the NAME=value pairs that point a client at the server, and away from the user's own AWS settings.
func (m *MinIO) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + m.URL, "AWS_ENDPOINT_URL_S3=", "AWS_REGION=" + m.Region,
		"AWS_ACCESS_KEY_ID=" + m.AccessKey, "AWS_SECRET_ACCESS_KEY=" + m.SecretKey, "AWS_SESSION_TOKEN=",
		"AWS_PROFILE=", "AWS_DEFAULT_PROFILE=", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// Setenv sets NAME=value pairs until the test ends.
func Setenv(t testing.TB, pairs []string) {
	t.Helper()
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}
