package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/target/cluster/kube"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// maxVersionsTaken bounds the search for a service name that no other run in the namespace has.
const maxVersionsTaken = 200

// cluster is a job's place on Kubernetes.
type cluster struct {
	*kube.Cluster
	// bucket carries the runner, the Jobs' files and staged weights; nil if the scenario has none.
	bucket  *publish.Bucket
	run     kube.Run
	claim   *kube.Claim
	service *kube.Service
	// weights is set once they are where the pods can get them.
	weights kube.Weights
	// endpoint is the store's address for pods, if it is not this machine's.
	endpoint string
	// onProfiler says that the service under test is the one beside the kept one.
	onProfiler bool
	// publishedByJob says that a Job has quantized and published the model.
	publishedByJob bool
	// exchanged says that the bucket may hold files of the run's Jobs, also from a killed sitting.
	exchanged bool
}

func isCluster(s *scenarios.Scenario) bool {
	return s.Deploy.Target == "kserve" || s.Deploy.Target == "kubernetes"
}

// describeCluster needs neither a kubeconfig nor the network.
func (j *job) describeCluster() (err error) {
	k := j.scenario.Deploy.Kubernetes
	c := &cluster{run: kube.Run{
		UID: strings.ToLower(rand.Text()), Model: j.repoName(), Developer: developerName(), Namespace: k.Namespace,
		ServiceAccount: k.ServiceAccount, PullSecrets: k.PullSecrets, Secrets: k.Secrets, Tolerations: k.Tolerations,
		Env: map[string]string{}, Runner: kube.Runner{Image: k.RunnerImage},
	}}
	j.cluster = c
	c.name(results.SubmissionID(j.repoName(), 1))
	if address := cmp.Or(k.Bucket, j.scenario.Publish.S3); address != "" {
		if c.bucket, err = publish.S3(address, j.log); err != nil {
			return err
		}
		c.run.Bucket = c.bucket.Client.URL(c.bucket.Prefix)
		maps.Copy(c.run.Env, c.bucket.Client.Variables())
		c.run.Env["AWS_ENDPOINT_URL"] = cmp.Or(k.S3Endpoint, c.bucket.Client.Endpoint)
	}
	// Until the real ones are read, these give the manifests their final shape.
	if k.ForwardCredentials {
		c.run.Credentials = map[string]string{"HF_TOKEN": secret.Redacted}
		if c.bucket != nil {
			c.run.Credentials["AWS_ACCESS_KEY_ID"], c.run.Credentials["AWS_SECRET_ACCESS_KEY"] = secret.Redacted, secret.Redacted
		}
	}
	c.run.Env["HF_ENDPOINT"] = bareURL(os.Getenv("HF_ENDPOINT"))
	c.run.Env["HF_HUB_DISABLE_IMPLICIT_TOKEN"] = os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")
	maps.DeleteFunc(c.run.Env, func(_, value string) bool { return value == "" })
	return nil
}

func (c *cluster) name(submissionID string) {
	c.run.SubmissionID, c.run.Name = submissionID, kube.ServiceName(submissionID, c.run.Namespace)
}

// connectCluster reads the kubeconfig, and the credentials that the user lends.
func (j *job) connectCluster(ctx context.Context, kubeContext, namespace string) (err error) {
	c := j.cluster
	if c.Cluster, err = kube.Connect(kubeContext, namespace, j.log); err != nil {
		return err
	}
	k := j.scenario.Deploy.Kubernetes
	c.run.Namespace, c.run.Keep, c.endpoint = c.Namespace, j.options.Keep, k.S3Endpoint
	if !k.ForwardCredentials {
		if c.bucket != nil && len(k.Secrets) == 0 {
			c.useAccountKeys(ctx)
		}
		return nil
	}
	c.run.Credentials = map[string]string{}
	if c.bucket != nil {
		c.run.RenewKeys = c.bucket.Client.Keys
		if c.run.Credentials, err = c.run.RenewKeys(ctx); err != nil {
			return err
		}
	}
	client, err := hub.FromEnvironment()
	if err == nil && client.Token() != "" {
		c.run.Credentials["HF_TOKEN"] = client.Token()
	}
	// A role's keys are in no variable or file here, and a pod may print them.
	j.secrets = j.knownSecrets()
	j.setLabel(j.label)
	return err
}

// useAccountKeys takes up what the pods' account has for KServe. The scenario's own endpoint comes first.
func (c *cluster) useAccountKeys(ctx context.Context) {
	keys := c.FindAccountKeys(ctx, c.run.ServiceAccount)
	c.run.AccountKeys = keys
	// minio-go picks Amazon's host by the region.
	if c.endpoint == "" && keys.Endpoint != "" && keys.Endpoint != "https://s3.amazonaws.com" {
		c.endpoint, c.run.Env["AWS_ENDPOINT_URL"] = keys.Endpoint, keys.Endpoint
	}
	if c.run.Env["AWS_REGION"] == "" && keys.Region != "" {
		c.run.Env["AWS_REGION"] = keys.Region
	}
}

// loadsFromHere is false where only a port-forward could reach the service, which would distort the figures.
func (j *job) loadsFromHere() bool {
	c := j.cluster
	return c == nil || j.scenario.Deploy.Kubernetes.Workers <= 1 && (j.scenario.Deploy.URL != "" || c.Cluster != nil && c.Inside)
}

func (j *job) loadsInJobs() bool {
	return !j.loadsFromHere() && (!j.scenario.Stress.Skip || !j.scenario.Sweep.Skip || j.scenario.Score.Wanted())
}

// createAndClaim takes the next version that is free both in the folder and in the namespace.
func (j *job) createAndClaim(ctx context.Context) (*results.Run, error) {
	c := j.cluster
	for range maxVersionsTaken {
		record := j.newRecord()
		run, err := results.Create(j.options.OutDir, record)
		if err != nil {
			return nil, err
		}
		// The record names the objects before they exist, so that a kill leaves nothing that it cannot find.
		c.name(run.Record.SubmissionID)
		run.Record.Deployment = &results.Deployment{
			Context: c.Context, Namespace: c.Namespace, Service: c.run.Name, UID: c.run.UID, Bucket: c.run.Bucket, Kept: j.options.Keep,
		}
		if err = run.Save(); err == nil {
			c.claim, err = c.Claim(ctx, c.run)
		}
		if err == nil {
			return run, nil
		}
		// Until we return, the folder keeps its version from being offered again.
		defer os.RemoveAll(run.Dir)
		if !errors.Is(err, kube.ErrTaken) {
			return nil, cmp.Or(j.preflight(ctx), err)
		}
	}
	return nil, fmt.Errorf("%d versions of this model are deployed in %s; remove some with bench teardown", maxVersionsTaken, c.Namespace)
}

// reclaim takes over what a resumed run left.
func (j *job) reclaim(ctx context.Context) (err error) {
	c, earlier := j.cluster, j.record.Deployment
	if earlier == nil {
		return failure.Input("the record names no deployment, so the run cannot be resumed; start a new one")
	}
	j.options.Keep = j.options.Keep || earlier.Kept
	if err := j.connectCluster(ctx, earlier.Context, earlier.Namespace); err != nil {
		return err
	}
	c.name(j.record.SubmissionID)
	c.run.UID = earlier.UID
	c.exchanged = !earlier.Removed
	earlier.Kept, earlier.Removed = j.options.Keep, false
	if c.claim, err = c.Claim(ctx, c.run); errors.Is(err, kube.ErrTaken) {
		return fmt.Errorf("another run now has the service %s; wait for it to end, or start a new run", c.run.Name)
	}
	return err
}

// leaveCluster removes the run's objects, or if asked keeps a service that passed its stress check.
func (j *job) leaveCluster(ctx context.Context, interrupted bool) error {
	c, deployment := j.cluster, j.record.Deployment
	// The files go last, when no worker is left to write more.
	if c.exchanged {
		defer removeExchangedFiles(ctx, deployment, j.log)
	}
	// Others may be using a service that was kept before this sitting, so only its own failure ends it.
	deployFailed := slices.ContainsFunc(j.record.Stages, func(s results.Stage) bool { return s.Name == "deploy" && s.Status == results.StageFailed })
	if c.claim.Kept() && j.record.Status == results.Pending && !deployFailed {
		j.record.SetStatus(results.Deployed, "the service that was kept stays")
	}
	if deployment.Kept = j.options.Keep && j.record.Status == results.Deployed && (!interrupted || c.claim.Kept()); deployment.Kept {
		j.log.Info(fmt.Sprintf("the service stays at %s; remove it with: bench teardown %s", deployment.URL, j.run.Dir))
		return c.claim.Keep(ctx)
	}
	if err := c.claim.Release(ctx); err != nil {
		return fmt.Errorf("%w; when the cluster is in reach again, run: bench teardown %s", err, j.run.Dir)
	}
	deployment.Removed = true
	return nil
}
