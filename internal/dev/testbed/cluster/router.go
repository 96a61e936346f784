package cluster

import (
	"bytes"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"regexp"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var serviceHost = regexp.MustCompile(`^([a-z0-9-]+)\.([a-z0-9-]+)\.svc(?:\.cluster\.local\.?)?$`)

// router stands in for the cluster's DNS, Service addresses and ingress.
type router struct {
	agent     *agent
	services  *mirror
	transport *http.Transport
}

func (r *router) start(t testing.TB) (proxy, ingress string) {
	r.transport = &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}
	t.Cleanup(r.transport.CloseIdleConnections)
	serve := func(handler http.HandlerFunc) string {
		server := httptest.NewServer(handler)
		t.Cleanup(func() { server.Config.Close() })
		return server.URL
	}
	return serve(r.serveProxy), serve(r.serveIngress)
}

// serveProxy hangs up where a Service has no ready pod, which is nearest to a refused connection.
func (r *router) serveProxy(w http.ResponseWriter, request *http.Request) {
	match := serviceHost.FindStringSubmatch(request.URL.Hostname())
	if match == nil || request.URL.Scheme != "http" {
		http.Error(w, "pods of the test cluster reach only loopback and http://NAME.NAMESPACE.svc", http.StatusForbidden)
		return
	}
	port, err := strconv.Atoi(request.URL.Port())
	if err != nil {
		port = 80
	}
	r.forward(w, request, r.endpoint(match[2], match[1], port), func() { panic(http.ErrAbortHandler) })
}

func (r *router) serveIngress(w http.ResponseWriter, request *http.Request) {
	namespace, rest, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/"), "/")
	service, path, _ := strings.Cut(rest, "/")
	request.URL.Path, request.URL.RawPath = "/"+path, ""
	r.forward(w, request, r.endpoint(namespace, service, 0), func() { http.Error(w, "no healthy upstream", http.StatusServiceUnavailable) })
}

func (r *router) forward(w http.ResponseWriter, request *http.Request, endpoint string, unreachable func()) {
	// Read first: the reply's first bytes would close the body under the transport, which then drops the stream.
	body, err := io.ReadAll(request.Body)
	if err != nil || endpoint == "" {
		unreachable()
		return
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	proxy := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host = "http", endpoint
			p.Out.Close = p.In.Close // the client may know that this server cannot keep connections
		},
		Transport: r.transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { unreachable() },
	}
	proxy.ServeHTTP(w, request)
}

// endpoint picks a ready pod behind a Service's port, where 0 means its first. It is empty if there is none.
func (r *router) endpoint(namespace, name string, port int) string {
	service := r.services.find(namespace, name)
	if service == nil {
		return ""
	}
	spec := convert[corev1.ServiceSpec](service.Object["spec"])
	var endpoints []string
	for _, run := range r.agent.inNamespace(namespace) {
		if len(spec.Selector) == 0 || !labels.SelectorFromSet(spec.Selector).Matches(labels.Set(run.pod.GetLabels())) || !run.serving() {
			continue
		}
		for i, p := range spec.Ports {
			for _, c := range run.spec.Containers {
				if target := portNumber(c, p.TargetPort); target != 0 && (int(p.Port) == port || port == 0 && i == 0) {
					endpoints = append(endpoints, net.JoinHostPort(run.address, strconv.Itoa(target)))
				}
			}
		}
	}
	if len(endpoints) == 0 {
		return ""
	}
	return endpoints[rand.IntN(len(endpoints))]
}

// portNumber resolves a number or a name, and is 0 for an unknown name.
func portNumber(container corev1.Container, port intstr.IntOrString) int {
	for _, p := range container.Ports {
		if port.Type == intstr.String && p.Name == port.StrVal {
			return int(p.ContainerPort)
		}
	}
	return int(port.IntVal)
}
