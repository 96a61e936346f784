package s3

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/testbed"
)

// newHome clears the user's AWS settings and writes the given files in ~/.aws.
func newHome(t *testing.T, files map[string]string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
	_ = os.Mkdir(filepath.Join(home, ".aws"), 0o700)
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(home, ".aws", name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSettings(t *testing.T) {
	files := map[string]string{
		"credentials": "\ufeff[default]\r\naws_access_key_id = A\r\naws_secret_access_key = a#/+=\r\n[work]\r\nAWS_ACCESS_KEY_ID=B\r\naws_secret_access_key=b\r\naws_session_token=t\r\n",
		"config":      "[default]\nregion = eu-west-1\ns3 =\n  max_concurrent_requests = 4\n[profile work]\nregion = us-west-2\nendpoint_url = http://127.0.0.1:2\n[profile sso]\nsso_session = s\n",
		"utf16":       "\xff\xfe" + strings.Join(strings.Split("[default]\r\naws_access_key_id=U\r\naws_secret_access_key=u\r\n", ""), "\x00") + "\x00",
		"latin1":      "[default]\naws_secret_access_key = hunter2\xe9\n",
		"broken":      "[default]\nhunter2\n",
	}
	for _, c := range []struct {
		env  []string
		want string
	}{
		{nil, "A a#/+=  eu-west-1 http://127.0.0.1:1"},
		{[]string{"AWS_PROFILE=work", "AWS_ENDPOINT_URL="}, "B b t us-west-2 http://127.0.0.1:2"},
		{[]string{"AWS_ACCESS_KEY_ID=C\n", "AWS_SECRET_ACCESS_KEY=c\n", "AWS_DEFAULT_REGION=r", "AWS_ENDPOINT_URL_S3=http://127.0.0.1:3/"}, "C c  r http://127.0.0.1:3"},
		{[]string{"AWS_SHARED_CREDENTIALS_FILE=~/.aws/utf16"}, "U u  eu-west-1 http://127.0.0.1:1"},
		{[]string{"AWS_SHARED_CREDENTIALS_FILE=~/.aws/latin1"}, "latin1:2: is not valid UTF-8"},
		{[]string{"AWS_PROFILE=sso"}, `profile "sso" holds no keys`},
		{[]string{"AWS_SHARED_CREDENTIALS_FILE=~/absent"}, "no keys for S3"},
		{[]string{"AWS_SHARED_CREDENTIALS_FILE=~/.aws/broken"}, "cannot be read as an AWS credentials file"},
		{[]string{"AWS_ENDPOINT_URL=127.0.0.1:1"}, "not a scheme and a host"},
		{[]string{"AWS_ENDPOINT_URL=http://me:hunter2@127.0.0.1:1"}, "not a scheme and a host"},
		{[]string{"AWS_ENDPOINT_URL=http://127.0.0.1:1/models"}, "not a scheme and a host"},
	} {
		newHome(t, files)
		testbed.Setenv(t, c.env)
		client, err := New("models", slog.New(slog.DiscardHandler))
		if err == nil {
			err = client.keysErr
		}
		if err != nil {
			if !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: got %v, want %s", c.env, err, c.want)
			}
			continue
		}
		keys, _ := client.keys.GetWithContext(nil)
		if got := fmt.Sprintln(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, client.Region, client.Endpoint); got != c.want+"\n" {
			t.Errorf("%q: got %s, want %s", c.env, got, c.want)
		}
	}
}

func TestMetadataIsAskedOnlyForAmazon(t *testing.T) {
	newHome(t, nil)
	if mayAskMetadata(true) || !mayAskMetadata(false) {
		t.Error("the endpoint does not decide")
	}
	if keys, _ := readProfile().keys(false); keys != nil {
		t.Error("a test could ask the metadata address")
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "TRUE")
	if mayAskMetadata(false) {
		t.Error("AWS_EC2_METADATA_DISABLED is ignored")
	}
}

func TestPrivateAuthority(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	newHome(t, map[string]string{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))})
	testbed.Setenv(t, []string{"AWS_ENDPOINT_URL=" + server.URL, "AWS_ACCESS_KEY_ID=A", "AWS_SECRET_ACCESS_KEY=a", "AWS_REGION=r"})
	put := func() error {
		client, err := New("models", slog.New(slog.DiscardHandler))
		if err != nil {
			return err
		}
		return client.Put(t.Context(), "a", []byte("a"))
	}
	if err := put(); !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), "AWS_CA_BUNDLE") {
		t.Errorf("got %v", err)
	}
	t.Setenv("AWS_CA_BUNDLE", filepath.Join(os.Getenv("HOME"), ".aws", "ca.pem"))
	if err := put(); err != nil {
		t.Error(err)
	}
}
