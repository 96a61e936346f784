package s3

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/textfile"
)

const (
	setKeys = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
	// maxSettingsBytes limits each of AWS's files, and the bundle of certificates.
	maxSettingsBytes = 4 << 20
)

// The value is left out, since it may hold a password.
var errBadEndpoint = failure.Input("the S3 endpoint is not a scheme and a host alone; " +
	"set AWS_ENDPOINT_URL to one such as https://minio.example.com:9000")

// profile is the chosen section of AWS's config and credentials files. Variables win over it.
type profile struct {
	name     string // empty unless the user chose one
	settings map[string]string
	err      error
}

func readProfile() profile {
	p := profile{name: cmp.Or(os.Getenv("AWS_PROFILE"), os.Getenv("AWS_DEFAULT_PROFILE")), settings: map[string]string{}}
	name := cmp.Or(p.name, "default")
	p.read("AWS_CONFIG_FILE", "config", "profile "+name)
	if name == "default" {
		p.read("AWS_CONFIG_FILE", "config", name)
	}
	p.read("AWS_SHARED_CREDENTIALS_FILE", "credentials", name)
	return p
}

func (p *profile) read(variable, usualName, section string) {
	path := os.Getenv(variable)
	if home, err := os.UserHomeDir(); err == nil {
		if path == "" {
			path = filepath.Join(home, ".aws", usualName)
		} else if rest, ok := strings.CutPrefix(path, "~/"); ok {
			path = filepath.Join(home, rest)
		}
	}
	text, err := textfile.Read(path, maxSettingsBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	if err != nil {
		p.err = fmt.Errorf("cannot read the AWS %s file: %w", usualName, err)
		return
	}
	file, err := ini.LoadSources(ini.LoadOptions{AllowNestedValues: true, SpaceBeforeInlineComment: true}, text)
	if err != nil { // which quotes the line, and so maybe a key
		p.err = failure.Input("%s cannot be read as an AWS %s file; correct it, or %s", path, usualName, setKeys)
		return
	}
	for key, value := range file.Section(section).KeysHash() {
		p.settings[strings.ToLower(key)] = value
	}
}

// StoredKeys returns the secrets of the chosen profile in AWS's files.
func StoredKeys() []string {
	settings := readProfile().settings
	return []string{settings["aws_secret_access_key"], settings["aws_session_token"]}
}

func (p profile) region() string {
	return cmp.Or(variable("AWS_REGION"), variable("AWS_DEFAULT_REGION"), p.settings["region"])
}

// endpoint returns nil for Amazon's own.
func (p profile) endpoint() (*url.URL, error) {
	address := cmp.Or(variable("AWS_ENDPOINT_URL_S3"), variable("AWS_ENDPOINT_URL"), p.settings["endpoint_url"])
	if address == "" {
		return nil, nil
	}
	u, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil ||
		u.Path != "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errBadEndpoint
	}
	return u, nil
}

func (p profile) keys(customEndpoint bool) (*credentials.Credentials, error) {
	id, secret, token := variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"), variable("AWS_SESSION_TOKEN")
	if id == "" && secret == "" {
		if p.err != nil {
			return nil, p.err
		}
		id, secret, token = p.settings["aws_access_key_id"], p.settings["aws_secret_access_key"], p.settings["aws_session_token"]
	}
	switch {
	case strings.ContainsFunc(id+token, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, failure.Input("the S3 access key or session token holds characters that none has; copy it again")
	case id != "" && secret != "":
		return credentials.NewStaticV4(id, secret, token), nil
	case id != "" || secret != "":
		return nil, failure.Input("only one of the two S3 keys is given; %s", setKeys)
	case p.name != "" || p.signsInElsewhere():
		return nil, failure.Input("the AWS profile %q holds no keys; %s, as `aws configure export-credentials --format env` prints them",
			cmp.Or(p.name, "default"), setKeys)
	case !mayAskMetadata(customEndpoint) || testing.Testing():
		return nil, errNoKeys
	}
	return credentials.New(&credentials.IAM{Client: &http.Client{Timeout: connectTimeout}}), nil
}

var errNoKeys = failure.Input("there are no keys for S3; %s, or put them in ~/.aws/credentials", setKeys)

// signsInElsewhere reports a way of signing in that needs AWS's own tools. The machine's role is no stand-in for it.
func (p profile) signsInElsewhere() bool {
	return cmp.Or(p.settings["sso_session"], p.settings["sso_start_url"], p.settings["role_arn"], p.settings["credential_process"]) != ""
}

// mayAskMetadata reports whether the machine's or pod's own role may be used. Its keys are for Amazon alone.
func mayAskMetadata(customEndpoint bool) bool {
	if customEndpoint {
		return false
	}
	podRole := cmp.Or(variable("AWS_WEB_IDENTITY_TOKEN_FILE"), variable("AWS_CONTAINER_CREDENTIALS_FULL_URI"),
		variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"))
	return podRole != "" || !strings.EqualFold(variable("AWS_EC2_METADATA_DISABLED"), "true")
}

// variable drops the line end that a value read from a file often keeps.
func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }
