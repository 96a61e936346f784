package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"

	"github.com/servebench/servebench/internal/dev/testbed"
)

const install = "run `micromamba install -c conda-forge kubernetes-server etcd`"

// controllers leaves out the nodes' life cycle, so that a slow machine gets no pod evicted.
const controllers = "deployment-controller,replicaset-controller,job-controller,garbage-collector-controller," +
	"resourcequota-controller,serviceaccount-controller,namespace-controller,ttl-after-finished-controller," +
	"clusterrole-aggregation-controller"

// controlPlane is etcd and Kubernetes' three servers.
type controlPlane struct {
	dir, kubeconfig string
	host, port      string // an address of its own, so that nobody takes the port during a restart
	etcdURL         string
	certificate     []byte
	client          dynamic.Interface
	http            *http.Client

	mu      sync.Mutex
	running map[string]*component
}

type component struct {
	*program
	log *logBuffer
}

func startControlPlane(t testing.TB, dir string) *controlPlane {
	t.Helper()
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		testbed.Program(t, name, install)
	}
	p := &controlPlane{dir: dir, host: newAddress(), running: map[string]*component{}}
	t.Cleanup(func() { p.kill("kube-scheduler", "kube-controller-manager", "kube-apiserver", "etcd") })
	ports := freePorts(t, p.host, 3)
	p.port, p.etcdURL = ports[0], "http://"+net.JoinHostPort(p.host, ports[1])
	peerURL := "http://" + net.JoinHostPort(p.host, ports[2])
	p.start(t, "etcd", "--data-dir=etcd", "--unsafe-no-fsync",
		"--listen-client-urls="+p.etcdURL, "--advertise-client-urls="+p.etcdURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL,
		"--heartbeat-interval=50", "--election-timeout=250")

	certificate, key, err := cert.GenerateSelfSignedCertKey(p.host, nil, nil)
	must(t, err)
	p.certificate = certificate
	token := rand.Text()
	for name, content := range map[string][]byte{"tls.crt": certificate, "tls.key": key, "tokens.csv": []byte(token + ",admin,admin,system:masters\n")} {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	p.kubeconfig = p.writeKubeconfig(t, "default", token)
	config, err := clientcmd.BuildConfigFromFlags("", p.kubeconfig)
	must(t, err)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	p.http, err = rest.HTTPClientFor(config)
	must(t, err)
	p.client, err = dynamic.NewForConfigAndClient(config, p.http)
	must(t, err)

	p.startAPIServer(t)
	p.startScheduler(t)
	p.startControllers(t)
	return p
}

func (p *controlPlane) url() string { return "https://" + net.JoinHostPort(p.host, p.port) }

func (p *controlPlane) startAPIServer(t testing.TB) {
	t.Helper()
	p.start(t, "kube-apiserver", "--etcd-servers="+p.etcdURL,
		"--bind-address="+p.host, "--advertise-address="+p.host, "--secure-port="+p.port, "--endpoint-reconciler-type=none",
		"--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-issuer="+p.url(), "--service-account-key-file=tls.key", "--service-account-signing-key-file=tls.key",
		"--service-cluster-ip-range=10.96.0.0/16", "--kubelet-preferred-address-types=InternalIP",
		// The controllers that would undo these two do not run.
		"--disable-admission-plugins=TaintNodesByCondition,StorageObjectInUseProtection",
		// Without progress reports from etcd, which an old one lacks, streaming lists stall.
		"--feature-gates=WatchList=false", "--enable-priority-and-fairness=false", "--profiling=false")
	p.await(t, "the API server", func() error {
		_, err := p.get("/readyz")
		return err
	})
}

func (p *controlPlane) startScheduler(t testing.TB) {
	t.Helper()
	p.start(t, "kube-scheduler", "--kubeconfig="+p.kubeconfig, "--secure-port=0", "--leader-elect=false")
}

func (p *controlPlane) startControllers(t testing.TB) {
	t.Helper()
	p.start(t, "kube-controller-manager", "--kubeconfig="+p.kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--controllers="+controllers, "--kube-api-qps=200", "--kube-api-burst=400")
}

func (p *controlPlane) awaitControllers(t testing.TB) {
	t.Helper()
	p.await(t, "the controllers", func() error {
		_, err := p.client.Resource(serviceAccounts).Namespace("default").Get(context.Background(), "default", metav1.GetOptions{})
		return err
	})
}

// restartAPIServer restarts its two clients too, which would otherwise back off for up to a minute.
func (p *controlPlane) restartAPIServer(t testing.TB, down time.Duration) {
	t.Helper()
	p.kill("kube-apiserver", "kube-scheduler", "kube-controller-manager")
	time.Sleep(down)
	p.startAPIServer(t)
	p.startScheduler(t)
	p.startControllers(t)
}

func (p *controlPlane) start(t testing.TB, name string, args ...string) {
	t.Helper()
	log := newLogBuffer()
	// Collecting garbage less often saves much of the start's CPU time.
	env := []string{"HOME=" + p.dir, "GOGC=300"}
	started, err := startProgram(append([]string{testbed.Program(t, name, install)}, args...), env, p.dir, p.dir, log)
	must(t, err)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running[name] = &component{started, log}
}

func (p *controlPlane) kill(names ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range names {
		if c := p.running[name]; c != nil {
			delete(p.running, name)
			c.kill()
		}
	}
}

// await repeats a check until it passes, and fails the test early if a component has ended.
func (p *controlPlane) await(t testing.TB, what string, check func() error) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if logs := p.troubled(time.Since(began) > patience); logs != "" {
			t.Fatalf("waiting for %s: %v%s", what, err, logs)
		}
	}
}

// troubled returns the last lines of the components that ended, or of all.
func (p *controlPlane) troubled(all bool) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var logs strings.Builder
	for name, c := range p.running {
		if all || closed(c.Done()) {
			fmt.Fprintf(&logs, "\n%s wrote:\n%s", name, c.log.tail(20))
		}
	}
	return logs.String()
}

func (p *controlPlane) get(path string) (string, error) {
	response, err := (&http.Client{Transport: p.http.Transport, Timeout: probeTimeout}).Get(p.url() + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}

func (p *controlPlane) writeKubeconfig(t testing.TB, namespace, token string) string {
	t.Helper()
	named := func(kind string, content object) []object { return []object{{"name": "testbed", kind: content}} }
	path := filepath.Join(p.dir, "kubeconfig-"+rand.Text())
	must(t, os.WriteFile(path, encode(object{
		"apiVersion": "v1", "kind": "Config", "current-context": "testbed",
		"clusters": named("cluster", object{"server": p.url(), "certificate-authority-data": p.certificate}),
		"users":    named("user", object{"token": token}),
		"contexts": named("context", object{"cluster": "testbed", "user": "testbed", "namespace": namespace}),
	}), 0o600))
	return path
}

// newAddress picks one of eight million loopback addresses, so that clusters need not agree on them.
func newAddress() string {
	var b [3]byte
	_, _ = rand.Read(b[:])
	return net.IPv4(127, 64+b[0]%128, b[1], 1+b[2]%254).String()
}

func freePorts(t testing.TB, host string, count int) (ports []string) {
	t.Helper()
	for range count {
		listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
		must(t, err)
		defer listener.Close()
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		ports = append(ports, port)
	}
	return ports
}
