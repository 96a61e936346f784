package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubeconfigs with an auth-provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/retry"
)

// Cluster is one namespace of a Kubernetes cluster.
type Cluster struct {
	Context, Namespace string
	// Inside says that bench runs in this very cluster, and so reaches its services.
	Inside bool

	host    string
	api     dynamic.Interface
	raw     rest.Interface
	log     *slog.Logger
	pace    pace
	reached atomic.Bool
	clock   clock
}

// pace holds the intervals and the patience of all waiting.
type pace struct {
	poll time.Duration
	// settle is for faults that a controller may mend at its next try.
	settle time.Duration
	// stuck is for faults that others may mend: busy cards, a registry's bad minute.
	stuck time.Duration
	// outage is how long the API server may be away.
	outage time.Duration
	// lease is how long a claim outlives the bench that renews it.
	lease time.Duration
}

var usualPace = pace{poll: 500 * time.Millisecond, settle: 5 * time.Second, stuck: time.Minute, outage: 3 * time.Minute, lease: 15 * time.Minute}

const requestTimeout = 20 * time.Second

// client-go would write to the terminal. Its logger may only be set before any goroutine uses it.
func init() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) }

// Connect reads $KUBECONFIG, else ~/.kube/config, else the pod's own account. An empty
// context or namespace is the configuration's. It uses no network.
func Connect(context, namespace string, log *slog.Logger) (*Cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil
	return connect(rules, context, namespace, log)
}

// inClusterContext names a pod's own service account, which no kubeconfig lists.
const inClusterContext = "in-cluster"

func connect(rules *clientcmd.ClientConfigLoadingRules, contextName, namespace string, log *slog.Logger) (*Cluster, error) {
	overrides := &clientcmd.ConfigOverrides{CurrentContext: contextName}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	file, err := loader.RawConfig()
	if err != nil {
		return nil, failure.Input("the kubeconfig cannot be read: %w", err)
	}
	known := cmp.Or(strings.Join(sortedKeys(file.Contexts), ", "), "none")
	// A run made in a pod has stored this name. Only where no context is chosen does it mean the same cluster.
	if contextName == inClusterContext && file.Contexts[contextName] == nil && file.CurrentContext == "" {
		return connect(rules, "", namespace, log)
	}
	contextName = cmp.Or(contextName, file.CurrentContext)
	if contextName != "" && file.Contexts[contextName] == nil {
		return nil, failure.Input("the kubeconfig has no context %q (it has: %s): check deploy.kubernetes.context and KUBECONFIG", contextName, known)
	}
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, failure.Input("no Kubernetes cluster is chosen (contexts: %s): set KUBECONFIG, or deploy.kubernetes.context", known)
	}
	if err == nil && namespace == "" {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, failure.Input("the kubeconfig cannot be used: %w", err)
	}
	c := &Cluster{
		Context: cmp.Or(contextName, inClusterContext), Namespace: namespace, Inside: isOwnCluster(config.Host),
		host: config.Host, log: cmp.Or(log, slog.New(slog.DiscardHandler)), pace: usualPace,
	}
	config.QPS, config.UserAgent, config.WarningHandler = -1, manager, rest.NoWarnings{}
	config.Wrap(c.clock.wrap)
	config = dynamic.ConfigFor(config)
	config.GroupVersion = nil
	raw, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, failure.Input("context %s cannot be used: %w", c.Context, err)
	}
	c.raw, c.api = raw, dynamic.New(raw)
	return c, nil
}

// isOwnCluster reports whether host is the API server that Kubernetes names to this process's pod.
func isOwnCluster(host string) bool {
	own, name := os.Getenv("KUBERNETES_SERVICE_HOST"), hostname(host)
	return own != "" && (name == own || name == "kubernetes.default" || strings.HasPrefix(name, "kubernetes.default.svc"))
}

func hostname(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}

func (c *Cluster) resource(k kind) dynamic.ResourceInterface {
	if k.clusterWide() {
		return c.api.Resource(k.gvr())
	}
	return c.api.Resource(k.gvr()).Namespace(c.Namespace)
}

// call bounds one request, and notes that the cluster has answered.
func (c *Cluster) call(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := request(ctx)
	if !isOutage(err) || webhookAdvice(err.Error()) != "" {
		c.reached.Store(true)
	}
	return err
}

func get[T any](ctx context.Context, c *Cluster, k kind, name string) (found T, err error) {
	err = c.call(ctx, func(ctx context.Context) error {
		reply, err := c.resource(k).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return convert(reply.Object, &found)
	})
	return found, err
}

func list[T any](ctx context.Context, c *Cluster, k kind, labels labelSet) ([]T, error) {
	return search[T](ctx, c, k, metav1.ListOptions{LabelSelector: labels.selector()})
}

func search[T any](ctx context.Context, c *Cluster, k kind, options metav1.ListOptions) (found []T, err error) {
	err = c.call(ctx, func(ctx context.Context) error {
		reply, err := c.resource(k).List(ctx, options)
		if err != nil {
			return err
		}
		return convert(reply.Items, &found)
	})
	return found, err
}

// read asks for a path that is not an object's.
func (c *Cluster) read(ctx context.Context, path string) error {
	return c.call(ctx, func(ctx context.Context) error { return c.raw.Get().AbsPath(path).Do(ctx).Error() })
}

// isOutage reports whether err is the API server's absence and not its answer.
func isOutage(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		code := status.Status().Code
		// An admission webhook's refusal has whatever code its author chose.
		refusal := strings.Contains(err.Error(), "denied the request")
		return !refusal && (code == http.StatusTooManyRequests || code >= http.StatusInternalServerError)
	}
	var network net.Error
	return errors.As(err, &network) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// persist repeats an idempotent step through an outage. A cluster that never answered
// is not waited for. One that has just come back refuses requests until its caches fill.
func (c *Cluster) persist(ctx context.Context, step func() error) error {
	var first, last time.Time
	for {
		err := step()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case isOutage(err):
			if last = time.Now(); first.IsZero() {
				first = last
			}
			if advice := webhookAdvice(err.Error()); advice != "" && time.Since(first) > c.pace.stuck {
				return errors.New(advice)
			}
			if !c.reached.Load() || time.Since(first) > c.pace.outage {
				return c.unreachable(err)
			}
			c.log.Debug("the API server does not answer", "error", err)
		case time.Since(last) > c.pace.stuck || !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err):
			return err
		}
		if retry.Sleep(ctx, c.pace.poll) != nil {
			return context.Cause(ctx)
		}
	}
}

var failedWebhook = regexp.MustCompile(`failed calling webhook "([^"]+)": (.*)`)

// webhookAdvice is empty unless the API server's message is about an admission webhook that it cannot call.
func webhookAdvice(message string) string {
	match := failedWebhook.FindStringSubmatch(message)
	if match == nil {
		return ""
	}
	remedy := "ask the cluster's administrator to restore it"
	if strings.Contains(match[1], "kserve") {
		remedy = "check the pods of kserve-controller-manager, or set deploy.target to kubernetes"
	}
	return fmt.Sprintf("the cluster answers, but its admission webhook %s does not (%s): %s", match[1], match[2], remedy)
}

func (c *Cluster) unreachable(err error) error {
	return fmt.Errorf("the cluster of context %s does not answer at %s: %w", c.Context, c.host, err)
}

// poll repeats a step, through outages, until it is done or fails. Unlike a watch, that needs no care when the API server restarts.
func (c *Cluster) poll(ctx context.Context, interval time.Duration, step func() (done bool, err error)) error {
	for {
		var done bool
		err := c.persist(ctx, func() (err error) {
			done, err = step()
			return err
		})
		if done || err != nil {
			return err
		}
		if retry.Sleep(ctx, interval) != nil {
			return context.Cause(ctx)
		}
	}
}
