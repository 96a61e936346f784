package s3

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/retry"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

// ErrNotFound says that an object or its bucket does not exist.
var ErrNotFound = errors.New("not found")

// request is one call to the store.
type request struct {
	verb, key string // for messages: "cannot VERB s3://bucket/KEY"
	meter     *transfer.Meter
	do        func(ctx context.Context, attempt *transfer.Attempt) error
}

// final wraps an error of our own, which another try would not change.
type final struct{ error }

// call is send for a request that carries little data.
func (c *Client) call(ctx context.Context, verb, key string, do func(context.Context) error) error {
	return c.send(ctx, request{verb: verb, key: key, do: func(ctx context.Context, _ *transfer.Attempt) error { return do(ctx) }})
}

// send tries a request until it succeeds, fails for good or has had its tries.
func (c *Client) send(ctx context.Context, r request) error {
	// Signing in may wait for a person, which is no stalled transfer. A passing failure is left to the tries below.
	if _, err := c.Credentials(ctx); err != nil && !errors.Is(err, failure.ErrTransient) {
		return err
	}
	notify := func(err error, wait time.Duration) {
		c.log.InfoContext(ctx, "asking S3 again", "object", c.URL(r.key), "cause", err.Error(), "wait", wait)
	}
	return retry.Policy{Tries: c.Tuning.Tries, Delay: c.Tuning.Backoff, Notify: notify}.Do(ctx, func() error {
		_, err := r.meter.Try(ctx, c.Tuning.Patience, r.do)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if own, ok := errors.AsType[final](err); ok {
			return own.error
		}
		return fmt.Errorf("cannot %s %s: %w", r.verb, c.URL(r.key), c.explain(err))
	})
}

// refusal is the store's answer without its message, which may echo the request's credentials.
type refusal struct {
	status int
	code   string
}

func (r refusal) Error() string {
	if r.code == "" {
		return fmt.Sprintf("HTTP %d", r.status)
	}
	return r.code
}

func (r refusal) Is(target error) bool {
	return target == ErrNotFound && (r.code == "NoSuchKey" || r.code == "NoSuchBucket")
}

func hasCode(err error, codes ...string) bool {
	refused, ok := errors.AsType[refusal](err)
	return ok && slices.Contains(codes, refused.code)
}

var (
	codePattern   = regexp.MustCompile(`^[A-Z]+[a-z][A-Za-z0-9]{1,60}$`)
	regionPattern = regexp.MustCompile(`^[a-z0-9-]{1,30}$`)
)

// explain marks a failure and adds its remedy.
func (c *Client) explain(err error) error {
	if explained, ok := errors.AsType[signInError](err); ok {
		return explained.error
	}
	store := cmp.Or(c.Endpoint, "Amazon S3")
	answer, answered := errors.AsType[minio.ErrorResponse](err)
	if !answered {
		if _, local := errors.AsType[*fs.PathError](err); local {
			return err
		}
		if urlError, ok := errors.AsType[*url.Error](err); ok {
			err = urlError.Err
		}
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			return failure.Input("the certificate of %s is not trusted (%w); set AWS_CA_BUNDLE to its authority's", store, err)
		}
		if errors.Is(err, http.ErrSchemeMismatch) {
			return failure.Input("%s does not speak TLS; begin AWS_ENDPOINT_URL with http://", store)
		}
		return failure.Transient("the connection to %s failed (%w); check the network and AWS_ENDPOINT_URL", store, err)
	}
	refused := refusal{status: answer.StatusCode}
	if codePattern.MatchString(answer.Code) {
		refused.code = answer.Code
	}
	switch refused.code {
	case "NoSuchKey", "NoSuchBucket", "PreconditionFailed", "ConditionalRequestConflict", "NotImplemented":
		return refused
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "InvalidTokenId", "ExpiredToken":
		return failure.Input("%s refused the keys (%w); check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN", store, refused)
	case "PathStyleRequestNotAllowed", "SecondLevelDomainForbidden":
		return failure.Input("%s wants the bucket in the host name (%w); set addressing_style = virtual under \"s3 =\" in the AWS profile", store, refused)
	case "RequestTimeTooSkewed":
		return fmt.Errorf("this machine's clock is too far from that of %s (%w); set the clock", store, refused)
	case "PermanentRedirect", "AuthorizationHeaderMalformed", "InvalidRegion", "IllegalLocationConstraintException":
		region := "its region"
		if regionPattern.MatchString(answer.Region) {
			region = answer.Region
		}
		return failure.Input("the bucket is in another region (%w); set AWS_REGION to %s", refused, region)
	case "BucketAlreadyExists":
		return failure.Input("another account has a bucket of that name (%w); choose another", refused)
	case "XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded":
		return fmt.Errorf("%s is full (%w); make room in it", store, refused)
	case "BadDigest", "IncompleteBody", "RequestTimeout", "SlowDown", "InternalError", "OperationAborted", "NoSuchUpload", "InvalidPart":
		return failure.Transient("%s answered %w; run again to resume", store, refused)
	}
	switch status := refused.status; {
	case status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return failure.Transient("%s answered %w; run again to resume", store, refused)
	case status == http.StatusForbidden || status == http.StatusUnauthorized:
		return failure.Input("%s denied access (%w); use keys that may list, read, write and delete there", store, refused)
	case status >= 300 && status < 400:
		return failure.Input("%s redirects elsewhere (%w), where the keys are not sent; check AWS_ENDPOINT_URL and AWS_REGION", store, refused)
	}
	return fmt.Errorf("%s answered %w; check that AWS_ENDPOINT_URL names the store's S3 port", store, refused)
}
