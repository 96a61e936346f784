package cluster

import (
	"context"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const leaseInterval = 10 * time.Second

type card struct{ node, product, mebibytes string }

var cards = []card{
	{"a6000", "NVIDIA-RTX-A6000", "49140"},
	{"a100", "NVIDIA-A100-SXM4-80GB", "81920"},
	{"h100", "NVIDIA-H100-80GB-HBM3", "81559"},
}

// labels are those of NVIDIA's GPU feature discovery.
func (c card) labels() map[string]string {
	return map[string]string{"nvidia.com/gpu.product": c.product, "nvidia.com/gpu.memory": c.mebibytes, "nvidia.com/gpu.count": "2"}
}

// AddNode adds a node until the test ends. It has 128 CPUs, 1 TiB of memory and 4 TiB
// of disk unless resources says otherwise, and a loopback address of its own.
func (c *Cluster) AddNode(t testing.TB, name string, labels, resources map[string]string) {
	t.Helper()
	address := newAddress()
	listener, err := net.Listen("tcp", net.JoinHostPort(address, "0"))
	must(t, err)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", c.agent.serveLogs)
	kubelet := &httptest.Server{Listener: listener, Config: &http.Server{Handler: routes, ErrorLog: log.New(io.Discard, "", 0)}}
	kubelet.StartTLS()
	t.Cleanup(func() { kubelet.Config.Close() })

	allLabels := map[string]string{"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": runtime.GOARCH}
	maps.Copy(allLabels, labels)
	capacity := map[string]string{"cpu": "128", "memory": "1Ti", "ephemeral-storage": "4Ti", "pods": "110"}
	maps.Copy(capacity, resources)
	c.agent.nodeAddresses.Store(name, address)
	c.create(t, nodes, "", object{"kind": "Node", "metadata": object{"name": name, "labels": allLabels}, "status": object{
		"capacity": capacity, "allocatable": capacity,
		"conditions":      stamp([]condition{{Type: "Ready", Status: "True", Reason: "KubeletReady"}}, nil),
		"addresses":       []object{{"type": "InternalIP", "address": address}},
		"daemonEndpoints": object{"kubeletEndpoint": object{"Port": listener.Addr().(*net.TCPAddr).Port}},
		"nodeInfo":        object{"operatingSystem": "linux", "architecture": allLabels["kubernetes.io/arch"]},
	}})

	ctx, cancel := context.WithCancel(c.ctx)
	c.workers.Go(func() { c.holdLease(ctx, name) })
	t.Cleanup(func() {
		cancel()
		_ = c.Dynamic.Resource(nodes).Delete(c.ctx, name, metav1.DeleteOptions{})
	})
}

func (c *Cluster) holdLease(ctx context.Context, node string) {
	for running := true; running; running = pause(ctx, leaseInterval) {
		lease := &unstructured.Unstructured{Object: object{
			"apiVersion": leases.GroupVersion().String(), "kind": "Lease", "metadata": object{"name": node},
			"spec": object{"holderIdentity": node, "leaseDurationSeconds": 40, "renewTime": metav1.NowMicro()},
		}}
		// The next turn makes up for a failure.
		_, _ = c.Dynamic.Resource(leases).Namespace("kube-node-lease").Apply(ctx, node, lease, metav1.ApplyOptions{FieldManager: "kubelet", Force: true})
	}
}
