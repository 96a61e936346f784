package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// eagerInterval replaces the period until a probe first passes, so that tests need not wait.
	eagerInterval = 200 * time.Millisecond
	// probeTimeout replaces the probe's own, which a loaded machine would miss.
	probeTimeout = 10 * time.Second
)

var probeTransport = &http.Transport{DisableKeepAlives: true}

// runProbes keeps the container's status current, and calls restart if it is not alive.
func (c *containerRun) runProbes(ctx context.Context, restart func()) {
	started := false
	c.follow(ctx, "Startup", c.spec.StartupProbe, func(passing bool) bool {
		started = passing
		return false
	})
	if !started {
		restart()
		return
	}
	c.pod.update(func() { c.status.Started = new(true) })
	var liveness sync.WaitGroup
	defer liveness.Wait()
	liveness.Go(func() {
		c.follow(ctx, "Liveness", c.spec.LivenessProbe, func(passing bool) bool {
			if !passing {
				restart()
			}
			return passing
		})
	})
	c.follow(ctx, "Readiness", c.spec.ReadinessProbe, func(passing bool) bool {
		c.pod.update(func() { c.status.Ready = passing })
		return true
	})
}

// follow calls verdict at each change between passing and failing, until it returns false. An absent probe passes.
func (c *containerRun) follow(ctx context.Context, kind string, p *corev1.Probe, verdict func(passing bool) bool) {
	if p == nil {
		verdict(true)
		return
	}
	delay, period := time.Duration(p.InitialDelaySeconds)*time.Second, time.Duration(p.PeriodSeconds)*time.Second
	interval, lastPass := eagerInterval, time.Now().Add(delay)
	judged, passing := false, false
	for pause(ctx, delay) {
		err := c.ask(ctx, p)
		if err == nil {
			interval, lastPass = period, time.Now()
		}
		delay = interval
		conclusive := err == nil || time.Since(lastPass) >= time.Duration(p.FailureThreshold)*period
		if ctx.Err() != nil || !conclusive || judged && passing == (err == nil) {
			continue
		}
		if judged, passing = true, err == nil; !passing {
			c.pod.warn("Unhealthy", fmt.Sprintf("%s probe failed: %v", kind, err))
		}
		if !verdict(passing) {
			return
		}
	}
}

func (c *containerRun) ask(ctx context.Context, p *corev1.Probe) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	address := func(port intstr.IntOrString) string {
		return net.JoinHostPort(c.pod.address, strconv.Itoa(portNumber(c.spec, port)))
	}
	if p.TCPSocket != nil {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", address(p.TCPSocket.Port))
		if err != nil {
			return err
		}
		return connection.Close()
	}
	target := p.HTTPGet
	if target == nil {
		return errors.New("the test cluster has only httpGet and tcpSocket probes")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address(target.Port)+"/"+strings.TrimPrefix(target.Path, "/"), nil)
	if err != nil {
		return err
	}
	for _, header := range target.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	response, err := probeTransport.RoundTrip(request)
	if err != nil {
		return err
	}
	response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("HTTP probe failed with statuscode: %d", response.StatusCode)
	}
	return nil
}
