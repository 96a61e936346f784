// Package cluster gives a test a Kubernetes cluster on loopback. Its control plane
// is real. In place of kubelets, which change the whole machine, an agent runs each
// container as a local process, and a reconciler plays KServe's controller.
//
// A pod has a 127.x.y.z address of its own, which replaces 0.0.0.0 in its command
// and environment, as folders replace its mount paths. It inherits only PATH, and
// finds Services through the proxy in HTTP_PROXY, which the test's process lacks.
// An image whose name contains "missing" cannot be pulled, and exit code 137
// counts as an out-of-memory kill.
package cluster

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/servebench/servebench/internal/retry"
)

// patience is long, for a machine that runs many tests at once.
const patience = 2 * time.Minute

// Cluster is a running control plane with three nodes, a6000, a100 and h100, of two GPUs each.
type Cluster struct {
	Kubeconfig string            // path of an administrator's file
	Dynamic    dynamic.Interface // an administrator's client
	Ingress    string            // Ingress + "/NAMESPACE/SERVICE" reaches a Service's first port from outside

	ctx        context.Context // ends with the cluster
	workers    sync.WaitGroup
	plane      *controlPlane
	agent      *agent
	namespaces atomic.Int64
	kserve     sync.Once
}

// Start runs a cluster until the test ends, or ends the test as testbed.Missing does.
// Subtests can share it, each in a Namespace.
func Start(t testing.TB) *Cluster {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the test cluster needs Linux, where all of 127.0.0.0/8 is loopback")
	}
	// Not t.TempDir, whose name holds the test's: these paths go into pods' shell scripts.
	dir, err := os.MkdirTemp("", "cluster") //nolint:usetesting
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })

	c := &Cluster{plane: startControlPlane(t, dir)}
	c.Kubeconfig, c.Dynamic = c.plane.kubeconfig, c.plane.client
	ctx, cancel := context.WithCancel(context.Background()) //nolint:usetesting // later clean-ups still need the cluster
	c.ctx = ctx
	c.agent = &agent{client: c.Dynamic, dir: dir, workers: &c.workers, images: map[string]string{}, pods: map[string]*podRun{}}
	t.Cleanup(func() {
		cancel()
		c.workers.Wait()
		if t.Failed() {
			c.agent.showLogs(t)
		}
	})

	router := &router{agent: c.agent, services: c.mirror(services, "", nil)}
	c.agent.proxy, c.Ingress = router.start(t)
	for _, card := range cards {
		c.AddNode(t, card.node, card.labels(), map[string]string{"nvidia.com/gpu": "2"})
	}
	c.mirror(pods, "", func(pod *unstructured.Unstructured, gone bool) { c.agent.observe(ctx, pod, gone) })
	c.plane.awaitControllers(t)
	return c
}

// Namespace makes a namespace with its default account. When the test ends its GPUs are free at once.
func (c *Cluster) Namespace(t testing.TB) string {
	t.Helper()
	name := fmt.Sprintf("test-%d", c.namespaces.Add(1))
	c.create(t, namespaces, "", object{"kind": "Namespace", "metadata": object{"name": name}})
	t.Cleanup(func() {
		_ = c.Dynamic.Resource(namespaces).Delete(c.ctx, name, metav1.DeleteOptions{})
		_ = c.Dynamic.Resource(pods).Namespace(name).DeleteCollection(c.ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{})
	})
	c.plane.await(t, "the default account", func() error {
		_, err := c.Dynamic.Resource(serviceAccounts).Namespace(name).Get(c.ctx, "default", metav1.GetOptions{})
		return err
	})
	return name
}

// AddImage puts a folder first on the PATH of an image's containers. Other images have this machine's PATH.
func (c *Cluster) AddImage(name, dir string) {
	c.agent.mu.Lock()
	defer c.agent.mu.Unlock()
	c.agent.images[name] = dir
}

// AddVolume makes a bound PersistentVolumeClaim, and returns the folder that pods see in it.
func (c *Cluster) AddVolume(t testing.TB, namespace, claim string) string {
	t.Helper()
	name, modes, size := namespace+"-"+claim, []string{"ReadWriteMany"}, object{"storage": "1Ti"}
	dir := c.agent.claimDir(namespace, claim)
	must(t, os.MkdirAll(dir, 0o700))
	c.create(t, volumes, "", object{"kind": "PersistentVolume", "metadata": object{"name": name}, "spec": object{
		"accessModes": modes, "capacity": size, "hostPath": object{"path": dir}, "claimRef": object{"namespace": namespace, "name": claim},
	}})
	c.create(t, claims, namespace, object{
		"kind":     "PersistentVolumeClaim",
		"metadata": object{"name": claim, "annotations": object{"pv.kubernetes.io/bind-completed": "yes"}},
		"spec":     object{"accessModes": modes, "resources": object{"requests": size}, "volumeName": name},
	})
	must(t, merge(c.ctx, c.Dynamic.Resource(claims).Namespace(namespace), claim, object{"status": object{"phase": "Bound"}}, "status"))
	return dir
}

// KillPod sends SIGKILL to a pod's running containers, which then show as OOMKilled.
func (c *Cluster) KillPod(t testing.TB, namespace, name string) {
	t.Helper()
	if run := c.agent.find(namespace, name); run == nil || !run.kill() {
		t.Fatalf("the pod %s/%s has no running container", namespace, name)
	}
}

// RestartAPIServer kills the API server, starts it again after down, and waits until it serves. Pods run on.
func (c *Cluster) RestartAPIServer(t testing.TB, down time.Duration) {
	t.Helper()
	c.plane.restartAPIServer(t, down)
}

// KubeconfigFor returns the path of a file that acts as a service account, which is made if need be.
func (c *Cluster) KubeconfigFor(t testing.TB, namespace, serviceAccount string) string {
	t.Helper()
	accounts, named := c.Dynamic.Resource(serviceAccounts).Namespace(namespace), object{"name": serviceAccount}
	if err := create(c.ctx, accounts, object{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": named}); !apierrors.IsAlreadyExists(err) {
		must(t, err)
	}
	request := object{"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "metadata": named}
	reply, err := accounts.Create(c.ctx, &unstructured.Unstructured{Object: request}, metav1.CreateOptions{}, "token")
	must(t, err)
	return c.plane.writeKubeconfig(t, namespace, text(reply.Object, "status", "token"))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pause reports whether the whole time passed.
func pause(ctx context.Context, duration time.Duration) bool {
	return retry.Sleep(ctx, duration) == nil
}
