package s3

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/config"
	"gopkg.in/ini.v1"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/textfile"
)

// maxSettingsBytes limits each of AWS's files, and the bundle of certificates.
const maxSettingsBytes = 4 << 20

// awsFiles prepares AWS's config and credentials files for the SDK. By itself the SDK passes over a file that it
// cannot read or decode, and with it over the endpoint of a private store.
type awsFiles struct {
	profile             string
	config, credentials []string          // paths for the SDK
	skipped             map[string]string // the profile's settings that AWS's CLI reads and the SDK does not
	err                 error             // why a file was left out
	namesEndpoint       bool              // the profile names an endpoint somewhere, which may be a place that counts for nothing
	copies              []string
}

func openFiles() *awsFiles {
	f := &awsFiles{profile: cmp.Or(variable("AWS_PROFILE"), variable("AWS_DEFAULT_PROFILE"), "default"), skipped: map[string]string{}}
	sections := []string{"profile " + f.profile}
	if f.profile == "default" {
		sections = append(sections, "default")
	}
	f.config = []string{f.open("AWS_CONFIG_FILE", "config", sections...)}
	f.credentials = []string{f.open("AWS_SHARED_CREDENTIALS_FILE", "credentials", f.profile)}
	return f
}

func (f *awsFiles) close() {
	for _, path := range f.copies {
		_ = os.Remove(path)
	}
}

// open returns the path of the file's text in UTF-8.
func (f *awsFiles) open(pathVariable, kind string, sections ...string) string {
	named := variable(pathVariable)
	path := cmp.Or(named, "~/.aws/"+kind)
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return os.DevNull
		}
		path = filepath.Join(home, rest)
	}
	// A missing credentials file shows as missing keys, but a mistyped config file would not show at all.
	if _, err := os.Stat(path); path == os.DevNull || err != nil && (named == "" || kind == "credentials") {
		return os.DevNull
	}
	text, err := textfile.Read(path, maxSettingsBytes)
	if err == nil {
		err = f.readSkipped(path, text, sections)
	}
	if err == nil {
		path, err = f.decoded(path, text)
	}
	if err != nil {
		f.err = failure.Input("cannot read the AWS %s file: %w; correct it, or set %s to another", kind, err, pathVariable)
		return os.DevNull
	}
	return path
}

func (f *awsFiles) readSkipped(path string, text []byte, sections []string) error {
	file, err := ini.LoadSources(ini.LoadOptions{AllowNestedValues: true, SpaceBeforeInlineComment: true, InsensitiveKeys: true}, text)
	if err != nil { // which quotes the line, and so maybe a key
		return fmt.Errorf("%s has a line that is neither [section] nor name = value", path)
	}
	for _, name := range []string{f.profile, "profile " + f.profile} {
		section := file.Section(name)
		f.namesEndpoint = f.namesEndpoint || section.HasKey("endpoint_url") || section.HasKey("s3.endpoint_url") ||
			section.HasKey("services") && !slices.Contains(sections, name)
	}
	for _, name := range sections {
		section := file.Section(name)
		// The SDK drops this from a credentials file if the config file has the same profile.
		if address := section.Key("endpoint_url").Value(); address != "" {
			f.skipped["endpoint_url"] = address
		}
		for _, line := range section.Key("s3").NestedValues() {
			key, value, _ := strings.Cut(line, "=")
			value, _, _ = strings.Cut(strings.TrimSpace(value), " ")
			f.skipped["s3."+strings.TrimSpace(key)] = value
		}
	}
	return nil
}

// decoded returns the path itself, or that of a private copy if the file is in UTF-16 or has a byte order mark.
func (f *awsFiles) decoded(path string, text []byte) (string, error) {
	if raw, err := os.ReadFile(path); err != nil || bytes.Equal(raw, text) {
		return path, err
	}
	out, err := os.CreateTemp("", "bench-aws-")
	if err != nil {
		return "", err
	}
	defer out.Close()
	f.copies = append(f.copies, out.Name())
	_, err = out.Write(text)
	return out.Name(), err
}

// StoredKeys returns the secrets that AWS's files hold for the chosen profile and those that it takes its role from.
func StoredKeys() (secrets []string) {
	files := openFiles()
	defer files.close()
	chosen, _ := config.LoadSharedConfigProfile(context.Background(), files.profile, func(o *config.LoadSharedConfigOptions) {
		o.ConfigFiles, o.CredentialsFiles = files.config, files.credentials
	})
	for profile := &chosen; profile != nil; profile = profile.Source {
		secrets = append(secrets, profile.Credentials.SecretAccessKey, profile.Credentials.SessionToken)
	}
	return secrets
}

// variable drops the line end that a value read from a file often keeps.
func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }
