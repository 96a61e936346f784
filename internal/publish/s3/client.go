// Package s3 is a connection to one bucket of S3-compatible storage. It moves objects with checksums and retries,
// explains failures without quoting a secret, and knows nothing of models.
package s3

import (
	"crypto/x509"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"golang.org/x/sync/semaphore"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/textfile"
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

	api     *minio.Core
	keys    *credentials.Credentials
	keysErr error // kept for the first request, since naming a location needs no keys
	log     *slog.Logger
	slots   *semaphore.Weighted
}

// New returns a client set up by the standard AWS_* variables and files. It uses no network.
func New(bucket string, log *slog.Logger) (*Client, error) {
	if err := s3utils.CheckValidBucketNameStrict(bucket); err != nil {
		return nil, failure.Input("the bucket's name must be 3 to 63 lowercase letters, digits, dots and hyphens")
	}
	profile := readProfile()
	endpoint, err := profile.endpoint()
	if err != nil {
		return nil, err
	}
	c := &Client{
		Bucket: bucket,
		Region: profile.region(),
		Tuning: Tuning{PartBytes: 32 << 20, Tries: 8, Backoff: 250 * time.Millisecond, Patience: time.Minute, Lease: 30 * time.Second},
		log:    log,
		slots:  semaphore.NewWeighted(Parallel),
	}
	c.keys, c.keysErr = profile.keys(endpoint != nil)
	if endpoint != nil {
		c.Endpoint = endpoint.String()
	} else {
		endpoint = &url.URL{Scheme: "https", Host: "s3.amazonaws.com"}
	}
	secure := endpoint.Scheme == "https"
	transport, err := newTransport(secure)
	if err != nil {
		return nil, err
	}
	// minio-go follows no redirect. Its second try is the one that corrects a guessed region.
	c.api, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds: c.keys, Secure: secure, Region: c.Region, Transport: transport, MaxRetries: 2,
	})
	if err != nil {
		return nil, errBadEndpoint
	}
	return c, nil
}

func newTransport(secure bool) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.DialContext = (&net.Dialer{Timeout: connectTimeout}).DialContext
	if bundle := os.Getenv("AWS_CA_BUNDLE"); secure && bundle != "" {
		certificates, _ := textfile.Read(bundle, maxSettingsBytes)
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, failure.Input("AWS_CA_BUNDLE names %s, which is not a readable file of PEM certificates", bundle)
		}
	}
	return transport, nil
}

// URL returns an object's or a folder's address.
func (c *Client) URL(key string) string { return "s3://" + c.Bucket + "/" + key }
