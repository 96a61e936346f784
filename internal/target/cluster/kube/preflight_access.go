package kube

import (
	"context"
	"net"

	corev1 "k8s.io/api/core/v1"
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
		found, err := named[corev1.Secret](ctx, in, secrets, name, "secrets")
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
	var identity corev1.ServiceAccount
	if name := in.run.ServiceAccount; name != "" {
		identity, _ = named[corev1.ServiceAccount](ctx, in, accounts, name, "service_account")
	} else {
		identity, _ = get[corev1.ServiceAccount](ctx, in.Cluster, accounts, "default")
	}

	hasKeys := env.unsure || env.has[awsKeyID] && env.has[awsSecretKey] || in.run.AccountKeys.Secret != ""
	if in.needs.S3 || weights.S3 != "" {
		if !hasKeys {
			in.lacksKeys(identity)
		}
		in.checkEndpoint()
	}
	if in.run.Keep && weights.NeedRunner() && (weights.S3 != "" || in.run.Runner.Image == "") {
		if in.run.Credentials[awsToken] != "" || !hasKeys && in.run.ServiceAccount == "" && identity.Annotations[awsRole] == "" {
			in.warn("the kept service will have no lasting access to S3, so a pod that replaces its first may not start: " +
				"in place of temporary keys, name lasting ones in deploy.kubernetes.secrets, or an account with a role in deploy.kubernetes.service_account")
		}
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
func (in *inspection) lacksKeys(identity corev1.ServiceAccount) {
	switch {
	case identity.Annotations[awsRole] != "":
	case in.run.ServiceAccount != "":
		in.warn("the pods have no keys for S3, so the account %s must have a role by other means. If it has none, %s", in.run.ServiceAccount, s3Remedies)
	default:
		in.problem("the pods have no credentials for S3: %s", s3Remedies)
	}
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
