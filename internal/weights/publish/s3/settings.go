package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/textfile"
)

const (
	// styleVariable stands for addressing_style, for which AWS has no variable, where there are no files: in a pod.
	styleVariable = "BENCH_S3_ADDRESSING_STYLE"
	signInTimeout = 20 * time.Second
)

// The value is left out, since it may hold a password.
var errBadEndpoint = failure.Input("the S3 endpoint is not a scheme and a host alone; " +
	"set AWS_ENDPOINT_URL or the profile's endpoint_url to one such as https://minio.example.com:9000")

var amazonRegion = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]+)+-\d+$`)

// settings say where the store is and how to sign in to it.
type settings struct {
	sdk             aws.Config
	profile         string
	endpoint        *url.URL // nil for Amazon's own
	region          string
	style           string // path, virtual, auto or empty
	fips, dualStack bool
}

// loadSettings reads AWS's variables and files. It asks for no keys yet.
func loadSettings() (settings, error) {
	files := openFiles()
	defer files.close()
	fromVariables := cmp.Or(variable("AWS_ENDPOINT_URL_S3"), variable("AWS_ENDPOINT_URL"))
	if files.err != nil && (fromVariables == "" || variable("AWS_ACCESS_KEY_ID") == "") {
		return settings{}, files.err
	}
	sdk, err := loadSDK(files, nil)
	if err != nil {
		return settings{}, err
	}
	env, profile := source[config.EnvConfig](sdk), source[config.SharedConfig](sdk)
	if profile.Profile == "" && files.profile != "default" {
		return settings{}, noSuchProfile(files.profile)
	}
	s := settings{
		sdk: sdk, profile: files.profile,
		region: strings.TrimSpace(cmp.Or(env.Region, profile.Region)),
		style:  cmp.Or(variable(styleVariable), profile.Services.ServiceValues["s3"]["addressing_style"], files.skipped["s3.addressing_style"]),
		fips:   cmp.Or(env.UseFIPSEndpoint, profile.UseFIPSEndpoint) == aws.FIPSEndpointStateEnabled,
	}
	dualStack := cmp.Or(env.UseDualStackEndpoint, profile.UseDualStackEndpoint)
	s.dualStack = dualStack == aws.DualStackEndpointStateEnabled ||
		dualStack == aws.DualStackEndpointStateUnset && strings.EqualFold(files.skipped["s3.use_dualstack_endpoint"], "true")
	if ignored, _, _ := config.GetIgnoreConfiguredEndpoints(context.Background(), sdk.ConfigSources); ignored {
		return s, s.check()
	}
	if fromVariables == "" && profile.ServicesSectionName != "" && !hasNestedValues(profile.Services) {
		return settings{}, failure.Input("the AWS profile %q names [services %s], which the config file lacks or whose settings "+
			"are not indented under \"s3 =\"; correct it", s.profile, profile.ServicesSectionName)
	}
	address := cmp.Or(fromVariables, profile.Services.ServiceValues["s3"]["endpoint_url"],
		files.skipped["s3.endpoint_url"], files.skipped["endpoint_url"], profile.BaseEndpoint)
	if address == "" && files.namesEndpoint {
		return settings{}, failure.Input("the AWS profile %q names its store where AWS's tools do not look; "+
			"put endpoint_url or services under [profile %[1]s] in the config file", s.profile)
	}
	if address != "" {
		if s.endpoint, err = parseEndpoint(address); err != nil {
			return settings{}, err
		}
	}
	// An endpoint for all services holds for STS too, but the SDK would take a private store's keys to Amazon's.
	general, err := parseEndpoint(cmp.Or(variable("AWS_ENDPOINT_URL"), files.skipped["endpoint_url"], profile.BaseEndpoint))
	if err == nil && !isAmazonS3(general) {
		if s.sdk, err = loadSDK(files, new(general.String())); err != nil {
			return settings{}, err
		}
	}
	return s, s.check()
}

func loadSDK(files *awsFiles, stsEndpoint *string) (aws.Config, error) {
	options := append(keyOptions(stsEndpoint),
		config.WithSharedConfigFiles(files.config), config.WithSharedCredentialsFiles(files.credentials),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(signInTimeout)),
		config.WithDefaultRegion("us-east-1"),             // for STS; the bucket's own is asked for
		config.WithDefaultsMode(aws.DefaultsModeStandard), // "auto" would ask the metadata address
	)
	if bundle := variable("AWS_CA_BUNDLE"); bundle != "" {
		certificates, _ := textfile.Read(bundle, maxSettingsBytes)
		if !bytes.Contains(certificates, []byte("-----BEGIN CERTIFICATE-----")) {
			return aws.Config{}, failure.Input("AWS_CA_BUNDLE names %s, which is not a readable file of PEM certificates", bundle)
		}
		options = append(options, config.WithCustomCABundle(bytes.NewReader(certificates)))
	}
	sdk, err := config.LoadDefaultConfig(context.Background(), options...)
	if missing, ok := errors.AsType[config.SharedConfigProfileNotExistError](err); ok {
		return sdk, cmp.Or(files.err, noSuchProfile(missing.Profile))
	}
	if _, ok := errors.AsType[config.AssumeRoleTokenProviderNotSetError](err); ok {
		return sdk, failure.Input("the AWS profile %q asks for an MFA code; %s, as `aws configure export-credentials --format env` prints them",
			files.profile, setKeys)
	}
	if err != nil {
		return sdk, failure.Input("cannot load the AWS profile %q: %s", files.profile, strings.Join(strings.Fields(err.Error()), " "))
	}
	return sdk, nil
}

func noSuchProfile(name string) error {
	return failure.Input("AWS's files have no profile %q; correct AWS_PROFILE, or add [profile %s] to the config file", name, name)
}

func source[T any](sdk aws.Config) (found T) {
	for _, candidate := range sdk.ConfigSources {
		if wanted, ok := candidate.(T); ok {
			return wanted
		}
	}
	return found
}

func hasNestedValues(services config.Services) bool {
	for _, values := range services.ServiceValues {
		if len(values) > 0 {
			return true
		}
	}
	return false
}

func parseEndpoint(address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil ||
		u.Path != "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errBadEndpoint
	}
	return u, nil
}

func (s settings) check() error {
	switch {
	case !slices.Contains([]string{"", "auto", "path", "virtual"}, s.style):
		return failure.Input("addressing_style or %s is %q; write path, virtual or auto", styleVariable, s.style)
	case s.endpoint == nil && s.region != "" && !amazonRegion.MatchString(s.region):
		return failure.Input("the region %q is not one of Amazon's, and no other store is named; "+
			"set AWS_ENDPOINT_URL or the profile's endpoint_url", s.region)
	case s.fips && s.endpoint == nil && s.region == "":
		return failure.Input("Amazon's FIPS hosts are regional; set AWS_REGION")
	case s.fips && s.endpoint != nil && isAmazonS3(s.endpoint) && !strings.Contains(s.endpoint.Host, "s3-fips"):
		return failure.Input("FIPS is asked for, but %s is not a FIPS host; unset the endpoint or AWS_USE_FIPS_ENDPOINT", s.endpoint.Host)
	}
	return nil
}

// address is the endpoint, or Amazon's. minio-go turns the global host into the region's, but knows no FIPS hosts.
func (s settings) address() *url.URL {
	switch {
	case s.endpoint != nil:
		return s.endpoint
	case s.fips && s.dualStack:
		return &url.URL{Scheme: "https", Host: "s3-fips.dualstack." + s.region + ".amazonaws.com"}
	case s.fips:
		return &url.URL{Scheme: "https", Host: "s3-fips." + s.region + ".amazonaws.com"}
	}
	return &url.URL{Scheme: "https", Host: "s3.amazonaws.com"}
}

func isAmazonS3(endpoint *url.URL) bool {
	return s3utils.IsAmazonEndpoint(*endpoint) || strings.HasSuffix(endpoint.Hostname(), ".vpce.amazonaws.com") && strings.Contains(endpoint.Host, ".s3")
}

// Variables returns what tells another bench where the store is and how to address it. It holds no keys.
func (c *Client) Variables() map[string]string {
	variables := map[string]string{}
	for name, value := range map[string]string{"AWS_ENDPOINT_URL": c.Endpoint, "AWS_REGION": c.Region, styleVariable: c.settings.style} {
		if value != "" {
			variables[name] = value
		}
	}
	if c.settings.fips {
		variables["AWS_USE_FIPS_ENDPOINT"] = "true"
	}
	if c.settings.dualStack {
		variables["AWS_USE_DUALSTACK_ENDPOINT"] = "true"
	}
	return variables
}
