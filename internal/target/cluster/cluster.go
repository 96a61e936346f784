// Package cluster is the target on Kubernetes, with or without KServe. Where the service is out of this machine's
// reach, it also runs the load in Jobs.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/target/cluster/kube"
	"github.com/servebench/servebench/internal/weights"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/results"
)

const cleanupTimeout = time.Minute

// cluster is one run's place on Kubernetes.
type cluster struct {
	target.Setup
	supply *weights.Supply
	// bucket carries the runner, the Jobs' files and staged weights; nil if the scenario has none.
	bucket *publish.Bucket
	// objects is what all the run's objects share.
	objects kube.Run

	// api and storeEndpoint are set by Reach. The latter is the store's address for pods, if it is not this machine's.
	api           *kube.Cluster
	storeEndpoint string
	// claim is set by Claim, and service and server by Start.
	claim   *kube.Claim
	record  *results.Record
	service *kube.Service
	server  target.Server
	// exchanged says that the bucket may hold files of the run's Jobs, also from a killed sitting.
	exchanged bool
}

// New needs neither a kubeconfig nor the network.
func New(setup target.Setup) (target.Target, error) {
	p, k := setup.Plan, setup.Plan.Scenario.Deploy.Kubernetes
	tolerations, err := kube.ParseTolerations(k.Tolerations)
	if err != nil {
		return nil, err
	}
	c := &cluster{Setup: setup, objects: kube.Run{
		UID: strings.ToLower(rand.Text()), Model: p.ModelName(), Developer: plan.Developer(), Namespace: k.Namespace,
		ServiceAccount: k.ServiceAccount, PullSecrets: k.PullSecrets, Secrets: k.Secrets, Tolerations: tolerations,
		Env: map[string]string{}, Runner: kube.Runner{Image: k.RunnerImage},
	}}
	c.Keep = c.Keep || c.Earlier != nil && c.Earlier.Kept
	if c.Preview > 0 {
		c.objects.UID = "uid"
	}
	c.name(runfile.SubmissionID(p.ModelName(), max(c.Preview, 1)))
	if address := cmp.Or(k.Bucket, p.Scenario.Publish.S3); address != "" {
		if c.bucket, err = publish.S3(address, c.Progress.Log); err != nil {
			return nil, err
		}
		c.objects.Bucket = c.bucket.Client.URL(c.bucket.Prefix)
		maps.Copy(c.objects.Env, c.bucket.Client.Variables())
		c.objects.Env["AWS_ENDPOINT_URL"] = cmp.Or(k.S3Endpoint, c.bucket.Client.Endpoint)
	}
	// Until the real ones are read, these give the manifests their final shape.
	if k.ForwardCredentials {
		c.objects.Credentials = map[string]string{"HF_TOKEN": secret.Redacted}
		if c.bucket != nil {
			c.objects.Credentials["AWS_ACCESS_KEY_ID"], c.objects.Credentials["AWS_SECRET_ACCESS_KEY"] = secret.Redacted, secret.Redacted
		}
	}
	c.objects.Env["HF_ENDPOINT"] = secret.BareURL(os.Getenv("HF_ENDPOINT"))
	c.objects.Env["HF_HUB_DISABLE_IMPLICIT_TOKEN"] = os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")
	maps.DeleteFunc(c.objects.Env, func(_, value string) bool { return value == "" })
	c.supply = &weights.Supply{Spec: p.Weights(), Progress: c.Progress}
	c.routeWeights()
	return c, c.supply.Open()
}

func (c *cluster) name(submissionID string) {
	c.objects.SubmissionID, c.objects.Name = submissionID, kube.ServiceName(submissionID, c.objects.Namespace)
}

func (*cluster) Sharing() target.Sharing { return target.Apart }

func (c *cluster) Check() error {
	if url := c.Plan.Scenario.Deploy.URL; url != "" && !strings.Contains(url, "{service}") && (c.Progress.Label != "" || c.WantsSpare()) {
		return failure.Input("deploy.url needs {service}, since this command deploys several services")
	}
	if err := c.supply.Check(); err != nil {
		return err
	}
	draft := c.supply.Draft()
	_, err := c.Render(c.Plan.Serve(draft), draft)
	return err
}

// Reach reads the kubeconfig, and the credentials that the user lends.
func (c *cluster) Reach(ctx context.Context) (err error) {
	k := c.Plan.Scenario.Deploy.Kubernetes
	if c.Earlier != nil {
		k.Context, k.Namespace = c.Earlier.Context, c.Earlier.Namespace
	}
	if c.api, err = kube.Connect(k.Context, k.Namespace, c.Progress.Log); err != nil {
		return err
	}
	c.objects.Namespace, c.objects.Keep, c.storeEndpoint = c.api.Namespace, c.Keep, k.S3Endpoint
	c.routeWeights()
	if k.ForwardCredentials {
		return c.forwardCredentials(ctx)
	}
	if c.bucket != nil && len(k.Secrets) == 0 {
		c.useAccountKeys(ctx)
	}
	return nil
}

func (c *cluster) forwardCredentials(ctx context.Context) (err error) {
	c.objects.Credentials = map[string]string{}
	if c.bucket != nil {
		c.objects.RenewKeys = c.bucket.Client.Keys
		if c.objects.Credentials, err = c.objects.RenewKeys(ctx); err != nil {
			return err
		}
	}
	client, err := hub.FromEnvironment()
	if err == nil && client.Token() != "" {
		c.objects.Credentials["HF_TOKEN"] = client.Token()
	}
	// A role's keys are in no variable or file here, and a pod may print them.
	c.Progress.SetSecrets(c.Plan.Secrets(slices.Collect(maps.Values(c.objects.Credentials))...))
	return err
}

// useAccountKeys takes up what the pods' account has for KServe. The scenario's own endpoint comes first.
func (c *cluster) useAccountKeys(ctx context.Context) {
	keys := c.api.FindAccountKeys(ctx, c.objects.ServiceAccount)
	c.objects.AccountKeys = keys
	// minio-go picks Amazon's host by the region.
	if c.storeEndpoint == "" && keys.Endpoint != "" && keys.Endpoint != "https://s3.amazonaws.com" {
		c.storeEndpoint, c.objects.Env["AWS_ENDPOINT_URL"] = keys.Endpoint, keys.Endpoint
	}
	if c.objects.Env["AWS_REGION"] == "" && keys.Region != "" {
		c.objects.Env["AWS_REGION"] = keys.Region
	}
}

// loadsFromHere is false where only a port-forward could reach the service, which would distort the figures.
func (c *cluster) loadsFromHere() bool {
	settings := c.Plan.Scenario.Deploy
	return settings.Kubernetes.Workers <= 1 && (settings.URL != "" || c.isInside())
}

func (c *cluster) isInside() bool { return c.api != nil && c.api.Inside }

func (c *cluster) loadsInJobs() bool {
	return !c.loadsFromHere() && (!c.Plan.Scenario.Stress.Skip || !c.Plan.Scenario.Sweep.Skip || c.Plan.Scenario.Score.Wanted())
}
