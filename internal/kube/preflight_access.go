package kube

import (
	"cmp"
	"context"
	"net"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	awsRole    = "eks.amazonaws.com/role-arn"
	s3Remedies = "name a Secret with " + awsKeyID + " and " + awsSecretKey + " in deploy.kubernetes.secrets, " +
		"or an account with a role in deploy.kubernetes.service_account, or set deploy.kubernetes.forward_credentials: true"
)

// variables are the names that the pods will find set.
type variables struct {
	has map[string]bool
	// unsure says that a Secret could not be read, and may hold more.
	unsure bool
}

// checkAccess checks what the scenario names, and that the pods can get at the bucket and the weights.
func (in *inspection) checkAccess(ctx context.Context) {
	env := variables{has: map[string]bool{}}
	for key, value := range joined(in.run.Env, in.run.Credentials) {
		env.has[key] = value != ""
	}
	for _, name := range in.run.Secrets {
		found, err := named[secret](ctx, in, secrets, name, "secrets")
		env.unsure = env.unsure || err != nil && !apierrors.IsNotFound(err)
		for key := range found.Data {
			env.has[key] = true
		}
	}
	for _, name := range in.run.PullSecrets {
		_, _ = named[meta](ctx, in, secrets, name, "pull_secrets")
	}
	weights := in.server.Weights
	if weights.Claim != "" {
		_, _ = named[meta](ctx, in, volumeClaims, weights.Claim, "volume.claim")
	}
	var identity account
	if name := in.run.ServiceAccount; name != "" {
		identity, _ = named[account](ctx, in, accounts, name, "service_account")
	} else {
		identity, _ = get[account](ctx, in.Cluster, accounts, "default")
	}

	byKServe := strings.HasPrefix(storageURI(in.run, in.server.Server), "s3://")
	byBench := in.needs.S3 && (in.needs.Tasks || !byKServe) || weights.S3 != "" && !byKServe
	if byBench && !env.unsure && (!env.has[awsKeyID] || !env.has[awsSecretKey]) {
		in.lacksKeys("the pods have", identity)
	} else if byKServe && !needsOwnAccount(in.run, in.server.Server) {
		in.checkInitializer(ctx, identity)
	}
	if byBench || byKServe {
		in.checkEndpoint()
	}
	if weights.Gated && !env.unsure && !env.has[hubToken] && !in.serverSets(hubToken) {
		in.problem("the model is gated and the pods have no %s: name a Secret that holds it in deploy.kubernetes.secrets, or set deploy.kubernetes.forward_credentials: true", hubToken)
	}
}

// named reads an object that a scenario key names, and reports it if it cannot.
func named[T any](ctx context.Context, in *inspection, k kind, name, key string) (T, error) {
	found, err := get[T](ctx, in.Cluster, k, name)
	if apierrors.IsNotFound(err) {
		in.problem("namespace %s has no %s %s, which deploy.kubernetes.%s names", in.Namespace, k.name, name, key)
	} else if err != nil {
		in.unchecked(k.name+" "+name, err)
	}
	return found, err
}

func (in *inspection) serverSets(name string) bool {
	for _, container := range in.server.pod.Containers {
		for _, variable := range container.Env {
			if variable.Name == name {
				return true
			}
		}
	}
	return false
}

// lacksKeys only warns of an account that the user chose, since some clouds give one a role without a trace on it.
func (in *inspection) lacksKeys(who string, identity account) {
	switch {
	case identity.Annotations[awsRole] != "":
	case in.run.ServiceAccount != "":
		in.warn("%s no keys for S3, so the account %s must have a role by other means. If it has none, %s", who, in.run.ServiceAccount, s3Remedies)
	default:
		in.problem("%s no credentials for S3: %s", who, s3Remedies)
	}
}

// checkInitializer looks where KServe does: in the Secrets that the account lists.
func (in *inspection) checkInitializer(ctx context.Context, identity account) {
	for _, listed := range identity.Secrets {
		found, err := get[secret](ctx, in.Cluster, secrets, listed.Name)
		if err != nil {
			in.unchecked("Secret "+listed.Name+" of account "+identity.Name, err)
			return
		}
		if found.Data[awsSecretKey] == nil && found.Data["awsSecretAccessKey"] == nil {
			continue
		}
		if endpoint := in.run.Env[awsEndpoint]; endpoint != "" && cmp.Or(found.Annotations[noteS3Endpoint], string(found.Data["S3_ENDPOINT"])) == "" {
			in.warn("Secret %s lacks the annotation %s, so KServe will look for the weights at its default endpoint, which may not be %s", found.Name, noteS3Endpoint, endpoint)
		}
		return
	}
	in.lacksKeys("KServe's storage initializer has", identity)
}

func (in *inspection) checkEndpoint() {
	const text = "the S3 endpoint %s means the pod itself to a pod: set deploy.kubernetes.s3_endpoint to the address at which pods reach the store"
	switch endpoint := in.run.Env[awsEndpoint]; {
	case !isLoopback(endpoint):
	case isLoopback(in.host):
		// A cluster on this machine may share its network.
		in.warn(text, endpoint)
	default:
		in.problem(text, endpoint)
	}
}

func isLoopback(address string) bool {
	host := hostname(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
