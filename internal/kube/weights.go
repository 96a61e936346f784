package kube

import (
	"cmp"
	"path"
	"strings"
)

const (
	awsKeyID     = "AWS_ACCESS_KEY_ID"
	awsSecretKey = "AWS_SECRET_ACCESS_KEY"
	awsToken     = "AWS_SESSION_TOKEN"
	awsEndpoint  = "AWS_ENDPOINT_URL"
	hubToken     = "HF_TOKEN"

	noteS3Endpoint = "serving.kserve.io/s3-endpoint"
)

// NeedsRunner reports whether the server's pod runs bench to fetch its weights,
// so that the Runner must be known before Deploy.
func NeedsRunner(run Run, server Server) bool {
	return server.Weights.Claim == "" && server.Weights.source() != "" && storageURI(run, server) == ""
}

// source ends an S3 folder in a slash, since a listing of demo also finds demo-v2.
func (w Weights) source() string {
	if w.S3 != "" {
		return strings.TrimSuffix(w.S3, "/") + "/"
	}
	return w.Hub
}

func (w Weights) folder() string { return strings.TrimPrefix(path.Clean("/"+w.Path), "/") }

// disk is the request that keeps a download off a node without room for it.
func (w Weights) disk() map[string]string {
	if w.Claim != "" || w.source() == "" || w.Bytes == 0 {
		return nil
	}
	return map[string]string{"ephemeral-storage": gibibytes(w.Bytes)}
}

// storageURI is empty unless KServe brings the weights.
func storageURI(run Run, server Server) string {
	switch weights := server.Weights; {
	case server.Target != TargetKServe:
		return ""
	case weights.Claim != "":
		return "pvc://" + weights.Claim + "/" + weights.folder()
	case weights.S3 != "" && initializerHasKeys(run):
		return weights.source()
	}
	return ""
}

// initializerHasKeys reports whether the run's way to S3 is open to KServe's storage initializer.
// That sees none of the pod's variables: only a key pair, without a session token, in a Secret
// that the pod's account lists, or else the account's own role.
func initializerHasKeys(run Run) bool {
	if run.Credentials[awsSecretKey] != "" {
		return run.ServiceAccount == "" && run.Credentials[awsToken] == ""
	}
	return len(run.Secrets) == 0
}

// needsOwnAccount reports whether bench must make the account that lists the forwarded keys.
func needsOwnAccount(run Run, server Server) bool {
	return strings.HasPrefix(storageURI(run, server), "s3://") && run.Credentials[awsSecretKey] != ""
}

// credentialsSecret tells KServe of the endpoint and region in the way that it reads them.
func credentialsSecret(run Run) manifest {
	m := newManifest(secrets, credentialsName(run), run, runLabels(run.UID), object{"stringData": run.Credentials})
	if scheme, host, ok := strings.Cut(run.Env[awsEndpoint], "://"); ok {
		m.annotate(noteS3Endpoint, strings.TrimRight(host, "/"))
		m.annotate("serving.kserve.io/s3-usehttps", map[bool]string{true: "1", false: "0"}[scheme == "https"])
	}
	if region := cmp.Or(run.Env["AWS_REGION"], run.Env["AWS_DEFAULT_REGION"]); region != "" {
		m.annotate("serving.kserve.io/s3-region", region)
	}
	return m
}
