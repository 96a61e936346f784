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
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/failure"
)

// newHome clears the user's AWS settings and writes the given files in ~/.aws.
func newHome(t *testing.T, files map[string]string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") || name == styleVariable {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("TMPDIR", t.TempDir())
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

func newClient() (*Client, error) { return New("models", slog.New(slog.DiscardHandler)) }

func TestSettings(t *testing.T) {
	files := map[string]string{
		"credentials": "\ufeff[default]\r\naws_access_key_id = A\r\naws_secret_access_key = a#/+=\r\n[work]\r\nAWS_ACCESS_KEY_ID=B\r\naws_secret_access_key=b\r\naws_session_token=t\r\n" +
			"[split]\nendpoint_url = http://127.0.0.1:6\naws_access_key_id = S\naws_secret_access_key = s\n",
		"config": "[default]\nregion = eu-west-1\ns3 =\n  max_concurrent_requests = 4\n[profile work]\nregion = us-west-2\nendpoint_url = http://127.0.0.1:2\n" +
			"[profile split]\nregion = r\n[profile nested]\ns3 =\n  endpoint_url = http://127.0.0.1:5\n" +
			"[profile served]\nservices = mine\nendpoint_url = http://127.0.0.1:2\n[services mine]\ns3 =\n  endpoint_url = http://127.0.0.1:4\n" +
			"[profile typo]\nservices = mien\n[profile flat]\nservices = flat\n[services flat]\ns3 =\nendpoint_url = http://127.0.0.1:4\n" +
			"[work2]\nendpoint_url = http://127.0.0.1:2\n[profile work2]\nregion = us-east-1\n" +
			"[profile mfa]\nrole_arn = arn:aws:iam::1:role/r\nsource_profile = work\nmfa_serial = m\n",
		"utf16":  "\xff\xfe" + strings.Join(strings.Split("[default]\r\naws_access_key_id=U\r\naws_secret_access_key=u\r\n", ""), "\x00") + "\x00",
		"latin1": "[default]\naws_secret_access_key = hunter2\xe9\n",
		"broken": "[default]\nhunter2\n",
	}
	const keys = "AWS_ACCESS_KEY_ID=C AWS_SECRET_ACCESS_KEY=c "
	for env, want := range map[string]string{
		"":                                   "A a#/+=  eu-west-1 http://127.0.0.1:1",
		"AWS_PROFILE=work AWS_ENDPOINT_URL=": "B b t us-west-2 http://127.0.0.1:2",
		"AWS_ACCESS_KEY_ID=C\n AWS_SECRET_ACCESS_KEY=c\n AWS_DEFAULT_REGION=r AWS_ENDPOINT_URL_S3=http://127.0.0.1:3/": "C c  r http://127.0.0.1:3",
		keys + "AWS_PROFILE=served AWS_ENDPOINT_URL=":                                                                  "C c   http://127.0.0.1:4",
		keys + "AWS_PROFILE=served":                       "C c   http://127.0.0.1:1",
		keys + "AWS_PROFILE=nested AWS_ENDPOINT_URL=":     "C c   http://127.0.0.1:5",
		keys + "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true": "C c  eu-west-1 ",
		keys + "AWS_CONFIG_FILE=~/.aws/broken":            "C c   http://127.0.0.1:1",
		"AWS_PROFILE=split AWS_ENDPOINT_URL=":             "S s  r http://127.0.0.1:6",
		"AWS_SHARED_CREDENTIALS_FILE=~/.aws/utf16":        "U u  eu-west-1 http://127.0.0.1:1",
		"AWS_SHARED_CREDENTIALS_FILE=~/.aws/latin1":       "latin1:2: is not valid UTF-8",
		"AWS_SHARED_CREDENTIALS_FILE=~/absent":            "no keys for S3",
		"AWS_SHARED_CREDENTIALS_FILE=~/.aws/broken":       "cannot read the AWS credentials file",
		"AWS_PROFILE=mfa":                                 "asks for an MFA code",
		"AWS_ENDPOINT_URL=127.0.0.1:1":                    "not a scheme and a host",
		"AWS_ENDPOINT_URL=http://me:hunter2@127.0.0.1:1":  "not a scheme and a host",
		"AWS_ENDPOINT_URL=http://127.0.0.1:1/models":      "not a scheme and a host",
		"BENCH_S3_ADDRESSING_STYLE=dns":                   "write path, virtual or auto",

		// The SDK alone would send each of these to Amazon.
		keys + "AWS_ENDPOINT_URL= AWS_CONFIG_FILE=~/absent":      "cannot read the AWS config file",
		keys + "AWS_ENDPOINT_URL= AWS_CONFIG_FILE=~/.aws/broken": "cannot read the AWS config file",
		keys + "AWS_ENDPOINT_URL= AWS_PROFILE=absent":            `no profile "absent"`,
		keys + "AWS_ENDPOINT_URL= AWS_DEFAULT_PROFILE=absent":    `no profile "absent"`,
		keys + "AWS_ENDPOINT_URL= AWS_PROFILE=typo":              "names [services mien]",
		keys + "AWS_ENDPOINT_URL= AWS_PROFILE=work2":             "under [profile work2]",
		keys + "AWS_ENDPOINT_URL= AWS_PROFILE=flat":              "names [services flat]",
		keys + "AWS_ENDPOINT_URL= AWS_REGION=auto":               "not one of Amazon's",
	} {
		newHome(t, files)
		testbed.Setenv(t, slices.DeleteFunc(strings.Split(env, " "), func(pair string) bool { return pair == "" }))
		client, err := newClient()
		var keys aws.Credentials
		if err == nil {
			keys, err = client.Credentials(t.Context())
		}
		if err != nil {
			if !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: got %v, want %s", env, err, want)
			}
		} else if got := fmt.Sprintln(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, client.Region, client.Endpoint); got != want+"\n" {
			t.Errorf("%q: got %s, want %s", env, got, want)
		}
		if copies, _ := os.ReadDir(os.TempDir()); len(copies) > 0 {
			t.Errorf("%q: a copy of the keys was left", env)
		}
	}
}

// With a region, an address is signed without any request.
func TestHosts(t *testing.T) {
	for _, c := range []struct{ profile, want string }{
		{"", "https://models.s3.us-east-2.amazonaws.com/a"},
		{"use_dualstack_endpoint = true", "https://models.s3.dualstack.us-east-2.amazonaws.com/a"},
		{"s3 =\n  use_dualstack_endpoint = true", "https://models.s3.dualstack.us-east-2.amazonaws.com/a"},
		{"use_fips_endpoint = true", "https://models.s3-fips.us-east-2.amazonaws.com/a"},
		{"use_fips_endpoint = true\nuse_dualstack_endpoint = true", "https://models.s3-fips.dualstack.us-east-2.amazonaws.com/a"},
		{"endpoint_url = https://s3.us-east-2.amazonaws.com", "https://models.s3.us-east-2.amazonaws.com/a"},
		{"endpoint_url = https://s3.dualstack.us-east-2.amazonaws.com", "https://models.s3.dualstack.us-east-2.amazonaws.com/a"},
		{"endpoint_url = https://bucket.vpce-1a.s3.us-east-2.vpce.amazonaws.com", "https://models.bucket.vpce-1a.s3.us-east-2.vpce.amazonaws.com/a"},
		{"s3 =\n  addressing_style = path", "https://s3.us-east-2.amazonaws.com/models/a"},
		{"endpoint_url = https://store.example", "https://store.example/models/a"},
		{"endpoint_url = https://store.example\ns3 =\n    addressing_style = virtual", "https://models.store.example/a"},
		{"services = s\n[services s]\ns3 =\n  endpoint_url = https://store.example\n  addressing_style = virtual", "https://models.store.example/a"},
	} {
		presign := func() *Client {
			testbed.Setenv(t, []string{"AWS_ACCESS_KEY_ID=A", "AWS_SECRET_ACCESS_KEY=a"})
			client, err := newClient()
			if err != nil {
				t.Fatal(err)
			}
			address, err := client.api.PresignedGetObject(t.Context(), "models", "a", time.Hour, nil)
			if err != nil || !strings.HasPrefix(address.String(), c.want+"?") {
				t.Errorf("%q: got %v (%v), want %s", c.profile, address, err, c.want)
			}
			return client
		}
		newHome(t, map[string]string{"config": "[default]\nregion = us-east-2\n" + c.profile + "\n"})
		t.Setenv("AWS_ENDPOINT_URL", "")
		variables := presign().Variables()

		newHome(t, nil) // as in a pod
		t.Setenv("AWS_ENDPOINT_URL", "")
		for name, value := range variables {
			t.Setenv(name, value)
		}
		presign()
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
		client, err := newClient()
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
