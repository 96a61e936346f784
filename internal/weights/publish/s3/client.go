// Package s3 is a connection to one bucket of S3-compatible storage. It moves objects with checksums and retries,
// explains failures without quoting a secret, and knows nothing of models.
package s3

import (
	"log/slog"
	"net"
	"net/url"
	"strings"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"golang.org/x/sync/semaphore"

	"github.com/servebench/servebench/internal/failure"
)

const (
	connectTimeout = 5 * time.Second
	// Parallel is how many requests carry data at once.
	Parallel = 8
)

// Tuning holds the sizes and waits of a client.
type Tuning struct {
	PartBytes int64         // larger files go in parts of this size; at least 5 MiB
	Tries     int           // of each request
	Backoff   time.Duration // before the second try; it doubles
	Patience  time.Duration // with a request that moves no byte
	Lease     time.Duration // how long a lock outlives its holder
}

// Client reaches one bucket. It is safe for concurrent use.
type Client struct {
	Bucket   string
	Endpoint string // scheme and host of a store other than Amazon's, or empty
	Region   string // empty if the store is to be asked
	Tuning   Tuning // may be changed before first use

	api      *minio.Core
	settings settings
	log      *slog.Logger
	slots    *semaphore.Weighted
}

// New returns a client set up by the standard AWS_* variables and files. Keys are fetched by the first request, since
// naming a location needs none.
func New(bucket string, log *slog.Logger) (*Client, error) {
	if err := s3utils.CheckValidBucketNameStrict(bucket); err != nil {
		return nil, failure.Input("the bucket's name must be 3 to 63 lowercase letters, digits, dots and hyphens")
	}
	settings, err := loadSettings()
	if err != nil {
		return nil, err
	}
	c := &Client{
		Bucket:   bucket,
		Region:   settings.region,
		Tuning:   Tuning{PartBytes: 32 << 20, Tries: 8, Backoff: 250 * time.Millisecond, Patience: time.Minute, Lease: 30 * time.Second},
		settings: settings,
		log:      log,
		slots:    semaphore.NewWeighted(Parallel),
	}
	if settings.endpoint != nil {
		c.Endpoint = settings.endpoint.String()
	}
	if c.api, err = settings.connect(settings.address(), c.Region); err != nil {
		return nil, err
	}
	return c, nil
}

var lookups = map[string]minio.BucketLookupType{"path": minio.BucketLookupPath, "virtual": minio.BucketLookupDNS}

func (s settings) connect(endpoint *url.URL, region string) (*minio.Core, error) {
	secure := endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.DialContext = (&net.Dialer{Timeout: connectTimeout}).DialContext
	if client, ok := s.sdk.HTTPClient.(*awshttp.BuildableClient); ok && secure {
		transport.TLSClientConfig.RootCAs = client.GetTransport().TLSClientConfig.RootCAs
	}
	// minio-go follows no redirect. Its second try is the one that corrects a guessed region.
	api, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: credentials.New(signer{s}), Secure: secure, Region: region, BucketLookup: lookups[s.style],
		Transport: transport, MaxRetries: 2,
	})
	if err != nil {
		return nil, errBadEndpoint
	}
	// minio-go turns them on by itself, and they bypass a VPC's endpoints.
	api.SetS3EnableDualstack(s.dualStack || strings.Contains(endpoint.Host, ".dualstack."))
	return api, nil
}

// URL returns an object's or a folder's address.
func (c *Client) URL(key string) string { return "s3://" + c.Bucket + "/" + key }
