package s3

import (
	"context"
	"time"
)

// Presign returns an address from which anyone can download the object for a week, the longest that S3 allows.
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

// Keys returns the variables that give another process this client's access.
func (c *Client) Keys() (map[string]string, error) {
	keys, err := c.Credentials(context.Background())
	variables := map[string]string{"AWS_ACCESS_KEY_ID": keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY": keys.SecretAccessKey}
	if keys.SessionToken != "" {
		variables["AWS_SESSION_TOKEN"] = keys.SessionToken
	}
	return variables, err
}
