package kube

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	awsKeyID     = "AWS_ACCESS_KEY_ID"
	awsSecretKey = "AWS_SECRET_ACCESS_KEY"
	awsToken     = "AWS_SESSION_TOKEN"
	awsEndpoint  = "AWS_ENDPOINT_URL"
	hubToken     = "HF_TOKEN"

	// renewedKeys is the entry of Credentials that bench's containers read again as they run,
	// from the file that renewedKeysFile names. A variable is fixed when its container starts.
	renewedKeys     = "BENCH_S3_KEYS"
	renewedKeysFile = "BENCH_S3_KEYS_FILE"
	keysDir         = "/var/run/servebench"
)

func credentialsSecret(run Run) manifest {
	return newManifest(secrets, credentialsName(run), run, runLabels(run.UID), object{"stringData": run.Credentials})
}

func runnerSecret(run Run, link string) manifest {
	return newManifest(secrets, runnerName(run), run, runLabels(run.UID), object{"stringData": map[string]string{runnerURL: link}})
}

// lend writes the credentials and the runner's link as they are now, since both may lapse during a run.
func (c *Claim) lend(ctx context.Context) error {
	run := c.current()
	// A hanging source of keys must not hold up the deadline's next renewal.
	asking, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if run.RenewKeys != nil {
		keys, err := run.RenewKeys(asking)
		if err != nil {
			return fmt.Errorf("renewing the pods' S3 keys: %w", err)
		}
		run.Credentials = joined(run.Credentials, keys)
	}
	var all []manifest
	if len(run.Credentials) > 0 {
		all = append(all, credentialsSecret(run))
	}
	if run.Runner.Link != nil {
		link, err := run.Runner.Link(asking)
		if err != nil {
			return fmt.Errorf("signing the pods' link to bench: %w", err)
		}
		all = append(all, runnerSecret(run, link))
	}
	return c.put(ctx, all...)
}

// AccountKeys is S3 access that was set up in KServe's way, as a Secret that the pods' account lists.
type AccountKeys struct {
	// Secret is empty if there is none. ID and Key name its entries.
	Secret, ID, Key string
	// Endpoint and Region come from KServe's annotations, and may be empty.
	Endpoint, Region string
}

// FindAccountKeys passes over what it cannot read, since Preflight reports pods without credentials.
func (c *Cluster) FindAccountKeys(ctx context.Context, accountName string) (keys AccountKeys) {
	identity, _ := get[corev1.ServiceAccount](ctx, c, accounts, cmp.Or(accountName, "default"))
	notes := identity.Annotations
	for _, listed := range identity.Secrets {
		found, _ := get[corev1.Secret](ctx, c, secrets, listed.Name)
		for _, names := range [][2]string{{awsKeyID, awsSecretKey}, {"awsAccessKeyID", "awsSecretAccessKey"}} {
			if keys.Secret == "" && found.Data[names[0]] != nil && found.Data[names[1]] != nil {
				keys, notes = AccountKeys{Secret: found.Name, ID: names[0], Key: names[1]}, joined(notes, found.Annotations)
			}
		}
	}
	keys.Region = notes[kservePrefix+"s3-region"]
	if host := notes[kservePrefix+"s3-endpoint"]; host != "" {
		keys.Endpoint = "https://" + host
		if notes[kservePrefix+"s3-usehttps"] == "0" {
			keys.Endpoint = "http://" + host
		}
	}
	return keys
}
