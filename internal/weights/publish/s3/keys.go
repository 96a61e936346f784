package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/servebench/servebench/internal/failure"
)

const (
	setKeys = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
	// renewalMargin is how long before they lapse temporary keys are renewed.
	renewalMargin = 5 * time.Minute
	maxCauseRunes = 600
)

var (
	errNoKeys = failure.Input("there are no keys for S3; %s, or put them in ~/.aws/credentials", setKeys)
	// A service may echo a token that it was sent.
	tokenPattern     = regexp.MustCompile(`[\w+/=.-]{100,}`)
	lapsedSSOPattern = regexp.MustCompile(`SSO token|SSO: .*UnauthorizedException`)
)

// keyOptions has roles assumed at stsEndpoint, if that is set and STS has no endpoint of its own.
func keyOptions(stsEndpoint *string) []func(*config.LoadOptions) error {
	redirect := func(client *sts.Client) *sts.Client {
		return sts.New(client.Options(), func(o *sts.Options) { o.BaseEndpoint = cmp.Or(o.BaseEndpoint, stsEndpoint) })
	}
	return []func(*config.LoadOptions) error{
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewalMargin }),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			if o.Duration == 0 {
				o.Duration = time.Hour // as AWS's CLI asks; the SDK would ask for 15 minutes
			}
			if client, ok := o.Client.(*sts.Client); ok {
				o.Client = redirect(client)
			}
		}),
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
			if client, ok := o.Client.(*sts.Client); ok {
				o.Client = redirect(client)
			}
		}),
	}
}

// Credentials returns keys that are valid now. Temporary ones are renewed by the first call after their Expires,
// which is five minutes before they lapse. The error names its cause and holds no secret.
func (c *Client) Credentials(ctx context.Context) (aws.Credentials, error) {
	return c.settings.keys(ctx)
}

func (s settings) keys(ctx context.Context) (aws.Credentials, error) {
	if path := variable(keysFileVariable); path != "" {
		return borrowedKeys(path)
	}
	// The SDK would go on to other keys, and so to another identity.
	if (variable("AWS_ACCESS_KEY_ID") == "") != (variable("AWS_SECRET_ACCESS_KEY") == "") {
		return aws.Credentials{}, failure.Input("only one of the two S3 keys is given; %s", setKeys)
	}
	// The machine's role is the SDK's last resort, and its keys are for Amazon alone.
	machineRole := aws.IsCredentialsProvider(s.sdk.Credentials, &ec2rolecreds.Provider{})
	if machineRole && (!isAmazonS3(s.address()) || strings.EqualFold(variable("AWS_EC2_METADATA_DISABLED"), "true")) {
		return aws.Credentials{}, errNoKeys
	}
	keys, err := s.sdk.Credentials.Retrieve(ctx)
	switch {
	case ctx.Err() != nil:
		return aws.Credentials{}, ctx.Err()
	case err != nil && machineRole:
		return aws.Credentials{}, fmt.Errorf("%w (the machine's role: %s)", errNoKeys, plainCause(err))
	case err != nil:
		return aws.Credentials{}, s.explainSignIn(err)
	}
	for _, value := range []*string{&keys.AccessKeyID, &keys.SecretAccessKey, &keys.SessionToken} {
		*value = strings.TrimSpace(*value)
	}
	if strings.ContainsFunc(keys.AccessKeyID+keys.SessionToken, func(r rune) bool { return r < ' ' || r > '~' }) {
		return aws.Credentials{}, failure.Input("the S3 access key or session token holds characters that none has; copy it again")
	}
	return keys, nil
}

func (s settings) explainSignIn(err error) error {
	cause := plainCause(err)
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok && strings.Contains(err.Error(), "parse failed") {
		cause = "its credential_process did not print the JSON that AWS specifies" // the SDK quotes the output, keys and all
	}
	if retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool() {
		return failure.Transient("cannot get keys for S3: %s", cause)
	}
	if _, lapsed := errors.AsType[*ssocreds.InvalidTokenError](err); lapsed || lapsedSSOPattern.MatchString(cause) {
		cause += "; run `aws sso login --profile " + s.profile + "`"
	}
	return failure.Input("cannot get keys for S3 with the AWS profile %q: %s", s.profile, cause)
}

// plainCause keeps the first line, since STS goes on to quote the signed request.
func plainCause(err error) string {
	line, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "failed to refresh cached credentials, "), "\n")
	line = strings.Map(func(r rune) rune { return max(r, ' ') }, tokenPattern.ReplaceAllString(line, "..."))
	return fmt.Sprintf("%.*s", maxCauseRunes, line)
}

// signer hands the SDK's keys to minio-go.
type signer struct{ settings }

// IsExpired leaves caching to the SDK.
func (signer) IsExpired() bool { return true }

func (s signer) Retrieve() (credentials.Value, error) { return s.RetrieveWithCredContext(nil) }

func (s signer) RetrieveWithCredContext(call *credentials.CredContext) (credentials.Value, error) {
	ctx := context.Background()
	if call != nil && call.Context != nil {
		ctx = call.Context
	}
	keys, err := s.keys(ctx)
	if err != nil {
		return credentials.Value{}, signInError{err}
	}
	return credentials.Value{
		AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey, SessionToken: keys.SessionToken,
		SignerType: credentials.SignatureV4,
	}, nil
}

// signInError carries an explained error through minio-go.
type signInError struct{ error }

func (e signInError) Unwrap() error { return e.error }
