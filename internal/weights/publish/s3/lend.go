package s3

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// Temporary keys are also lent as one value. Where keysFileVariable names a file
// that the lender keeps filled with it, a borrower outlives the keys that it started with.
const (
	keysVariable     = "BENCH_S3_KEYS"
	keysFileVariable = "BENCH_S3_KEYS_FILE"
)

// Presign returns an address from which anyone can download the object for a week, the longest
// that S3 allows, or until the keys that signed it lapse.
func (c *Client) Presign(ctx context.Context, key string) (string, error) {
	address, err := c.api.PresignedGetObject(ctx, c.Bucket, key, 7*24*time.Hour, nil)
	if err != nil {
		return "", err
	}
	return address.String(), nil
}

// At returns a client with the same keys for another address of the same store. With its
// region set it signs addresses without a request, so that address need not be in reach.
func (c *Client) At(ctx context.Context, endpoint string) (*Client, error) {
	region, err := c.api.GetBucketLocation(ctx, c.Bucket)
	if err != nil {
		return nil, err
	}
	parsed, err := parseEndpoint(endpoint)
	if err != nil {
		return nil, err
	}
	other := *c
	other.api, err = c.settings.connect(parsed, region)
	return &other, err
}

// Keys returns the variables that give another process this client's access. Each call gives keys that are valid now.
func (c *Client) Keys(ctx context.Context) (map[string]string, error) {
	keys, err := c.Credentials(ctx)
	if err != nil {
		return nil, err
	}
	variables := map[string]string{"AWS_ACCESS_KEY_ID": keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY": keys.SecretAccessKey}
	if keys.SessionToken != "" {
		variables["AWS_SESSION_TOKEN"] = keys.SessionToken
	}
	if keys.CanExpire {
		var encoded []byte
		encoded, err = json.Marshal(keys)
		variables[keysVariable] = string(encoded)
	}
	return variables, err
}

func borrowedKeys(path string) (keys aws.Credentials, err error) {
	encoded, err := os.ReadFile(path)
	if err == nil && json.Unmarshal(encoded, &keys) != nil {
		err = errors.New(path + " does not hold the S3 keys that bench lends")
	}
	return keys, err
}
