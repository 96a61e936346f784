// Package kube runs a model's server and bench's own Jobs on Kubernetes, with or without KServe.
// It owns the manifests, the checks before a run, the waiting, and the removal of what it made.
package kube

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/servebench/servebench/gpu"
)

// ModelDir is where a server's pod finds its Weights.
const ModelDir = "/mnt/models"

// The values of Server.Target.
const (
	TargetKServe     = "kserve"
	TargetKubernetes = "kubernetes"
)

// ErrTaken says that another run, or an object that is not bench's, has the name.
var ErrTaken = errors.New("the name is taken")

// ErrCollected says that the run's deadline is gone, and with it what it owned.
var ErrCollected = errors.New("the cluster has removed the run's pods")

// Run is what all the objects of one run share.
type Run struct {
	// Name is the service's name; ServiceName makes a valid one.
	Name         string
	SubmissionID string
	// UID tells this run from any other of the same name. It must be valid as a label's value.
	UID              string
	Model, Developer string
	// Bucket is where the Jobs exchange files, for a teardown that lacks the run's folder.
	Bucket string
	// Namespace is for Render. A Cluster uses its own.
	Namespace      string
	ServiceAccount string
	PullSecrets    []string
	// Secrets name existing Secrets, whose keys become variables in every pod.
	Secrets []string
	// Env holds plain variables for every pod.
	Env map[string]string
	// Credentials are variables for every pod that go in a Secret of the run's.
	Credentials map[string]string
	// RenewKeys, if set, gives the current values of the Credentials that lapse.
	RenewKeys func(context.Context) (map[string]string, error)
	// AccountKeys go to bench's own containers.
	AccountKeys AccountKeys
	// Keep spares the run's own service, and what that needs, when bench dies.
	Keep        bool
	Tolerations []corev1.Toleration
	Runner      Runner
}

// Runner says how a pod gets the bench binary: from Image, or else from Link.
type Runner struct {
	// Image has bench on its PATH.
	Image string
	// Link presigns an address, which only ever appears in a Secret.
	Link   func(context.Context) (string, error)
	SHA256 string
	// Arch is the binary's GOARCH.
	Arch string
}

// Server is one replica of an engine that listens on port 8080.
type Server struct {
	Target string
	// Name is the run's name if empty.
	Name  string
	Image string
	// LeastDriver, if set, is the oldest NVIDIA driver that the image runs on.
	LeastDriver int
	// Command may hold a Reference to a key of SecretEnv. All other text stays text.
	Command        []string
	Env, SecretEnv map[string]string
	HealthPath     string
	// Card is zero for a server without a GPU.
	Card  gpu.Card
	Count int
	// NodeSelector adds to the card's label, or drops it by giving it an empty value.
	NodeSelector map[string]string
	// Resources are both requests and limits.
	Resources map[string]string
	// Patch is merged into the pod template, or into the whole object if it has spec.predictor or spec.template.
	Patch map[string]any
	// public hides what the patch holds outside the Secret, in manifests that are only shown.
	public       bool
	Weights      Weights
	ReadyTimeout time.Duration
	// Exposed lets KServe route to the service from outside the cluster.
	Exposed bool
}

// Weights say what appears at ModelDir. With no source, the engine downloads the model itself.
type Weights struct {
	// S3 is a folder's s3:// address.
	S3 string
	// Hub is repo@commit.
	Hub string
	// Claim is a PersistentVolumeClaim, and Path a folder in it.
	Claim, Path string
	// Gated says that some pod needs HF_TOKEN.
	Gated bool
	Bytes int64
}

// Task is one run of bench itself, as an Indexed Job.
type Task struct {
	// Name follows the run's name in the Job's.
	Name string
	// Args follow the word bench.
	Args      []string
	Workers   int
	SecretEnv map[string]string
	DiskBytes int64
	// Resources replace a worker's default requests and limits.
	Resources map[string]string
}

// Reference returns the text that stands for a key of SecretEnv in a Server's Command.
func Reference(name string) string { return "$(" + name + ")" }

const defaultReadyTimeout = 30 * time.Minute

func (s Server) withDefaults(run Run) Server {
	s.Name = cmp.Or(s.Name, run.Name)
	s.HealthPath = cmp.Or(s.HealthPath, "/health")
	s.ReadyTimeout = cmp.Or(s.ReadyTimeout, defaultReadyTimeout)
	s.Count = max(s.Count, 1)
	return s
}

func (s Server) hasCard() bool { return s.Card.Name != "" }
