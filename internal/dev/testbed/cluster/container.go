package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A kubelet's back-off begins at ten seconds, which tests should not have to wait.
const (
	firstBackOff   = 2 * time.Second
	longestBackOff = 30 * time.Second
)

// containerRun is a container through all its restarts.
type containerRun struct {
	pod         *podRun
	spec        corev1.Container
	initializer bool

	status           corev1.ContainerStatus
	program          *program   // nil unless running
	log, previousLog *logBuffer // of the newest start, and of status.LastTerminationState
}

func newContainerRun(pod *podRun, spec corev1.Container, initializer bool) *containerRun {
	reason := "ContainerCreating"
	if len(pod.spec.InitContainers) > 0 {
		reason = "PodInitializing"
	}
	status := corev1.ContainerStatus{Name: spec.Name, Image: spec.Image, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}
	return &containerRun{pod: pod, spec: spec, initializer: initializer, status: status}
}

func (c *containerRun) succeeded() bool {
	return c.status.State.Terminated != nil && c.status.State.Terminated.ExitCode == 0
}

// run returns when the container will not start again, and reports whether it succeeded.
func (c *containerRun) run() bool {
	// As with a kubelet, the first restart comes at once.
	for backOff := time.Duration(0); ; backOff = min(max(2*backOff, firstBackOff), longestBackOff) {
		launch, ok := c.prepare()
		if !ok {
			return false
		}
		end := c.runOnce(launch)
		success, policy := end.ExitCode == 0, c.pod.spec.RestartPolicy
		c.pod.update(func() {
			c.program, c.status.State = nil, corev1.ContainerState{Terminated: end}
			c.status.Started, c.status.Ready = new(false), c.initializer && success
		})
		if policy == "Never" || success && (c.initializer || policy == "OnFailure") || !pause(c.pod.wanted, retryInterval) {
			return success
		}
		if backOff > 0 {
			c.wait("CrashLoopBackOff", "BackOff", fmt.Sprintf("back-off %v restarting failed container=%s pod=%s", backOff, c.spec.Name, c.pod.pod.GetName()))
			if !pause(c.pod.wanted, backOff) {
				return false
			}
		}
	}
}

// prepare waits for the image and for what the environment refers to, unless the pod is deleted first.
func (c *containerRun) prepare() (launch, bool) {
	if strings.Contains(c.spec.Image, "missing") {
		cause := fmt.Sprintf("failed to pull and unpack image %q: not found", c.spec.Image)
		c.wait("ErrImagePull", "Failed", cause)
		if pause(c.pod.wanted, time.Second) {
			c.wait("ImagePullBackOff", "Failed", fmt.Sprintf("Back-off pulling image %q: ErrImagePull: %s", c.spec.Image, cause))
		}
		<-c.pod.wanted.Done()
	}
	for c.pod.wanted.Err() == nil {
		launch, err := c.pod.resolve(c.spec)
		if err == nil {
			return launch, true
		}
		if c.pod.wanted.Err() == nil {
			c.wait("CreateContainerConfigError", "Failed", err.Error())
		}
		pause(c.pod.wanted, firstBackOff)
	}
	return launch{}, false
}

func (c *containerRun) wait(reason, event, message string) {
	c.pod.update(func() {
		c.enter(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}})
	})
	c.pod.warn(event, message)
}

func (c *containerRun) enter(state corev1.ContainerState) {
	if c.status.State.Terminated != nil {
		c.status.LastTerminationState, c.previousLog = c.status.State, c.log
	}
	c.status.State = state
}

func (c *containerRun) runOnce(launch launch) *corev1.ContainerStateTerminated {
	log, end := newLogBuffer(), &corev1.ContainerStateTerminated{StartedAt: metav1.Now(), Reason: "Error"}
	defer log.close()
	began := func(started *program) {
		c.pod.update(func() {
			if c.log != nil {
				c.status.RestartCount++
			}
			c.enter(corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: end.StartedAt}})
			c.log, c.program = log, started
		})
	}
	if started, err := c.start(launch, log); err != nil {
		began(nil)
		end.ExitCode, end.Reason, end.Message = 128, "StartError", "failed to create containerd task: "+err.Error()
	} else {
		began(started)
		stopped := c.supervise(started)
		if end.ExitCode = int32(started.exitCode()); int(end.ExitCode) == killedCode && !stopped {
			end.Reason = "OOMKilled"
		}
	}
	if end.ExitCode == 0 {
		end.Reason = "Completed"
	}
	if written, _ := os.ReadFile(launch.messageFile); len(written) > 0 {
		end.Message = lastBytes(string(written), 4096)
		os.Remove(launch.messageFile)
	} else if end.Message == "" && end.ExitCode != 0 && c.spec.TerminationMessagePolicy == "FallbackToLogsOnError" {
		end.Message = lastBytes(log.tail(80), 2048)
	}
	end.FinishedAt = metav1.Now()
	return end
}

func lastBytes(content string, count int) string { return content[max(0, len(content)-count):] }

func (c *containerRun) start(launch launch, log *logBuffer) (*program, error) {
	if len(c.spec.Command) == 0 {
		return nil, errors.New("no command specified: the test cluster's images have no entry point")
	}
	candidates := []string{launch.command[0]}
	if !strings.Contains(launch.command[0], "/") {
		candidates = nil
		for _, dir := range filepath.SplitList(launch.env["PATH"]) {
			candidates = append(candidates, filepath.Join(dir, launch.command[0]))
		}
	}
	if !slices.ContainsFunc(candidates, func(path string) bool { _, err := exec.LookPath(path); return err == nil }) {
		return nil, fmt.Errorf("exec: %q: executable file not found in $PATH", c.spec.Command[0])
	}
	var env []string
	for name, value := range launch.env {
		env = append(env, name+"="+value)
	}
	return startProgram(launch.command, env, launch.workDir, c.pod.dir, log)
}

// supervise probes the program until it ends, and reports whether it had to be stopped.
func (c *containerRun) supervise(started *program) (stopped bool) {
	healthy, giveUp := context.WithCancel(c.pod.wanted)
	var probes sync.WaitGroup
	defer probes.Wait()
	defer giveUp()
	if !c.initializer {
		probes.Go(func() { c.runProbes(healthy, giveUp) })
	}
	select {
	case <-started.Done():
		return false
	case <-healthy.Done():
	}
	grace, cancel := context.WithTimeout(c.pod.grace, time.Duration(*c.pod.spec.TerminationGracePeriodSeconds)*time.Second)
	defer cancel()
	started.stop(grace)
	return true
}
