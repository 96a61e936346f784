package s3

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/failure"
)

const (
	roleProfile = "[default]\nrole_arn = arn:aws:iam::1:role/bench\nsource_profile = base\n"
	ssoProfile  = "[default]\nsso_session = s\nsso_account_id = 1\nsso_role_name = r\n[sso-session s]\nsso_region = us-east-1\nsso_start_url = https://sso.example\n"
	baseKeys    = "[base]\naws_access_key_id = BASE\naws_secret_access_key = hunter2\n"
)

var lastRefusedHost atomic.Value

// TestMain sends whatever is not for loopback to a proxy that refuses it, so that no mistake reaches Amazon.
func TestMain(m *testing.M) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lastRefusedHost.Store(r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer proxy.Close()
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "HTTPS_PROXY": proxy.URL, "NO_PROXY": "127.0.0.1"} {
		_ = os.Setenv(name, value)
	}
	m.Run()
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func mustClient(t *testing.T) *Client {
	t.Helper()
	client, err := newClient()
	if err != nil {
		t.Fatal(err)
	}
	client.Tuning.Tries, client.Tuning.Backoff = 2, time.Millisecond
	return client
}

func signInBySSO(t *testing.T, expires time.Time) {
	dir := filepath.Join(os.Getenv("HOME"), ".aws", "sso", "cache")
	token := fmt.Sprintf(`{"accessToken":"hunter2","expiresAt":%q}`, expires.UTC().Format(time.RFC3339))
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, fmt.Sprintf("%x.json", sha1.Sum([]byte("s")))), []byte(token), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestEveryWayOfSigningInSignsRequestsAndIsRenewed(t *testing.T) {
	for name, config := range map[string]string{
		"role":         roleProfile,
		"sso":          ssoProfile,
		"web identity": "[default]\nrole_arn = arn:aws:iam::1:role/bench\nweb_identity_token_file = " + os.DevNull + "\n",
		"container":    "",
		"process": `[default]
credential_process = echo >> "$HOME/count" && n=$(($(wc -l < "$HOME/count"))) && printf '{"Version":1,"AccessKeyId":"KEY%s","SecretAccessKey":"s","Expiration":"%s"}' $n $(test $n = 1 && echo 2001-01-01T00:00:00Z || echo 2999-01-01T00:00:00Z)
`,
	} {
		t.Run(name, func(t *testing.T) {
			var issued atomic.Int64
			var signedBy atomic.Value
			url := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPut {
					signedBy.Store(r.Header.Get("Authorization"))
					return
				}
				n := issued.Add(1)
				expires := time.Now().Add(time.Hour).UTC()
				if n == 1 {
					expires = time.Now().Add(time.Minute).UTC()
				}
				switch action := r.FormValue("Action"); {
				case action != "":
					fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>KEY%d</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
						<SessionToken>t</SessionToken><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`, action, n, expires.Format(time.RFC3339))
				case r.URL.Path == "/federation/credentials":
					fmt.Fprintf(w, `{"roleCredentials":{"accessKeyId":"KEY%d","secretAccessKey":"s","sessionToken":"t","expiration":%d}}`, n, expires.UnixMilli())
				default:
					fmt.Fprintf(w, `{"AccessKeyId":"KEY%d","SecretAccessKey":"s","Token":"t","Expiration":%q}`, n, expires.Format(time.RFC3339))
				}
			})
			newHome(t, map[string]string{"config": config, "credentials": baseKeys})
			signInBySSO(t, time.Now().Add(time.Hour))
			testbed.Setenv(t, []string{"AWS_ENDPOINT_URL=" + url, "AWS_ENDPOINT_URL_SSO=" + url, "AWS_REGION=us-east-1", "AWS_CONTAINER_CREDENTIALS_FULL_URI=" + url + "/keys"})
			client := mustClient(t)
			if keys, err := client.Credentials(t.Context()); err != nil || keys.AccessKeyID != "KEY1" || !keys.CanExpire {
				t.Fatalf("got %s, %v", keys.AccessKeyID, err)
			}
			for range 3 {
				if err := client.Put(t.Context(), "a", []byte("a")); err != nil {
					t.Fatal(err)
				}
				if got := signedBy.Load().(string); !strings.Contains(got, "Credential=KEY2/") {
					t.Errorf("signed by %s", got)
				}
			}
		})
	}
}

func TestAFailedSignInNamesItsCause(t *testing.T) {
	refusal := func(code, message string) string {
		return "<ErrorResponse><Error><Code>" + code + "</Code><Message>" + message + "</Message></Error></ErrorResponse>"
	}
	for _, c := range []struct {
		config string
		status int
		reply  string
		mark   error
		want   string
	}{
		{roleProfile, 403, refusal("AccessDenied", "User base is not authorized to perform: sts:AssumeRole"), failure.ErrInput, "AccessDenied: User base is not authorized"},
		{roleProfile, 403, refusal("SignatureDoesNotMatch", "No match.\nx-amz-security-token:hunter2"), failure.ErrInput, "SignatureDoesNotMatch"},
		{roleProfile, 400, refusal("InvalidIdentityToken", "bad "+strings.Repeat("hunter2", 30)), failure.ErrInput, "InvalidIdentityToken"},
		{roleProfile, 503, refusal("ServiceUnavailable", "later"), failure.ErrTransient, "ServiceUnavailable"},
		{ssoProfile, 0, "", failure.ErrInput, "aws sso login --profile default"},
		{"[default]\ncredential_process = exit 7\n", 0, "", failure.ErrInput, "credential_process: exit status 7"},
		{"[default]\ncredential_process = echo SecretAccessKey=hunter2\n", 0, "", failure.ErrInput, "did not print the JSON"},
	} {
		newHome(t, map[string]string{"config": c.config, "credentials": baseKeys})
		signInBySSO(t, time.Now().Add(-time.Hour))
		testbed.Setenv(t, []string{"AWS_MAX_ATTEMPTS=1", "AWS_ENDPOINT_URL=" + serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.reply)
		})})
		err := mustClient(t).Check(t.Context(), "")
		if !errors.Is(err, c.mark) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestTheMachinesRoleIsForAmazonAlone(t *testing.T) {
	var asked atomic.Bool
	metadata := serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
		if strings.HasSuffix(r.URL.Path, "/machine") {
			fmt.Fprint(w, `{"Code":"Success","AccessKeyId":"ROLE","SecretAccessKey":"s","Token":"t","Expiration":"2999-01-01T00:00:00Z"}`)
		} else {
			fmt.Fprint(w, "machine")
		}
	})
	for setting, want := range map[string]bool{
		"AWS_ENDPOINT_URL=": true,
		"AWS_ENDPOINT_URL=https://s3.eu-west-1.amazonaws.com":                     true,
		"AWS_ENDPOINT_URL=https://bucket.vpce-1a.s3.eu-west-1.vpce.amazonaws.com": true,
		"AWS_ENDPOINT_URL=https://minio-1.eu-west-1.elb.amazonaws.com":            false,
		"AWS_ENDPOINT_URL=http://127.0.0.1:1":                                     false,
		"AWS_EC2_METADATA_DISABLED=TRUE":                                          false,
	} {
		newHome(t, map[string]string{"config": "[default]\ndefaults_mode = auto\n"})
		testbed.Setenv(t, []string{"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + metadata, "AWS_EC2_METADATA_DISABLED=false", "AWS_ENDPOINT_URL=", setting})
		asked.Store(false)
		keys, err := mustClient(t).Credentials(t.Context())
		if asked.Load() != want || (keys.AccessKeyID == "ROLE") != want {
			t.Errorf("%s: asked %v, got %q, %v", setting, asked.Load(), keys.AccessKeyID, err)
		}
	}
}

func TestWhereARoleIsAssumed(t *testing.T) {
	for setting, want := range map[string]string{
		"AWS_ENDPOINT_URL=": "sts.eu-west-1.amazonaws.com:443",
		"AWS_ENDPOINT_URL=https://s3.eu-west-1.amazonaws.com":                     "sts.eu-west-1.amazonaws.com:443",
		"AWS_ENDPOINT_URL=https://bucket.vpce-1a.s3.eu-west-1.vpce.amazonaws.com": "sts.eu-west-1.amazonaws.com:443",
		"AWS_ENDPOINT_URL=https://store.example":                                  "store.example:443",
		"AWS_ENDPOINT_URL_STS=https://sts.example":                                "sts.example:443",
	} {
		newHome(t, map[string]string{"config": roleProfile, "credentials": baseKeys})
		testbed.Setenv(t, []string{"AWS_MAX_ATTEMPTS=1", "AWS_REGION=eu-west-1", setting})
		if _, err := mustClient(t).Credentials(t.Context()); err == nil || lastRefusedHost.Load() != want {
			t.Errorf("%s: asked %v (%v)", setting, lastRefusedHost.Load(), err)
		}
	}
}

func TestARoleOnMinIO(t *testing.T) {
	store := testbed.StartMinIO(t)
	newHome(t, map[string]string{
		"config":      roleProfile + "endpoint_url = " + store.URL + "\n",
		"credentials": "[base]\naws_access_key_id = " + store.AccessKey + "\naws_secret_access_key = " + store.SecretKey + "\n",
	})
	t.Setenv("AWS_ENDPOINT_URL", "")
	client := mustClient(t)
	if err := errors.Join(client.MakeBucket(t.Context()), client.Put(t.Context(), "a", []byte("a"))); err != nil {
		t.Fatal(err)
	}
	if keys, _ := client.Credentials(t.Context()); keys.SessionToken == "" || time.Until(keys.Expires) < 50*time.Minute {
		t.Errorf("the keys are not the role's, or are renewed at %v", keys.Expires)
	}
	if !slices.Contains(StoredKeys(), store.SecretKey) {
		t.Error("the source profile's secret would not be hidden")
	}
}
