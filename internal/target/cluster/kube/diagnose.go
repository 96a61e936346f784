package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// finding is what one look at a workload that is not yet running shows.
type finding struct {
	text string
	// fault names what is wrong, and is empty while all goes well. A fault ends the wait
	// once it has lasted for its patience.
	fault    string
	patience time.Duration
}

func progress(format string, args ...any) finding { return finding{text: fmt.Sprintf(format, args...)} }

func fault(name string, patience time.Duration, format string, args ...any) finding {
	return finding{text: fmt.Sprintf(format, args...), fault: name, patience: patience}
}

// waitState tells of changes in a wait, and times its faults.
type waitState struct {
	status func(string)
	last   finding
	since  time.Time
}

func (v *waitState) note(f finding) error {
	if f.fault != v.last.fault {
		v.since = time.Now()
	}
	changed := f.text != v.last.text
	v.last = f
	if f.fault != "" && time.Since(v.since) >= f.patience {
		return errors.New(f.text)
	}
	if changed && v.status != nil {
		headline, _, _ := strings.Cut(f.text, "\n")
		v.status(headline)
	}
	return nil
}

var finalPullError = regexp.MustCompile(`(?i)not ?found|manifest unknown|unauthorized|denied|forbidden|does not exist|no match for platform`)

// diagnose says why a pod's main container is not running, or not ready.
func (c *Cluster) diagnose(ctx context.Context, p corev1.Pod) finding {
	for _, container := range containerStatuses(p) {
		if f := c.diagnoseContainer(ctx, p, container); f.fault != "" {
			return f
		}
	}
	if p.Status.Phase == corev1.PodFailed {
		return fault("failed", 0, "pod %s failed on node %s: %s", p.Name, p.Spec.NodeName, podReason(p))
	}
	if scheduled := podCondition(p, corev1.PodScheduled); scheduled.Reason == corev1.PodReasonUnschedulable {
		return c.diagnoseUnscheduled(ctx, p, scheduled.Message)
	}
	if p.Spec.NodeName == "" {
		return progress("waiting for a node")
	}
	if mainStatus(p).State.Running != nil {
		return progress("starting on node %s", p.Spec.NodeName)
	}
	for _, container := range p.Status.InitContainerStatuses {
		if container.State.Running != nil && container.Name == fetchContainer {
			return progress("fetching the weights on node %s", p.Spec.NodeName)
		}
	}
	// Events stay after their cause has gone, so only the newest counts.
	if last := c.lastEvent(ctx, p.UID); last.Reason == "FailedMount" || last.Reason == "FailedAttachVolume" || last.Reason == "FailedCreatePodSandBox" {
		return fault("setup", 5*c.pace.stuck, "node %s cannot set up the pod: %s", p.Spec.NodeName, last.Message)
	}
	return progress("pulling the image on node %s", p.Spec.NodeName)
}

func (c *Cluster) diagnoseContainer(ctx context.Context, p corev1.Pod, container corev1.ContainerStatus) finding {
	if waiting := container.State.Waiting; waiting != nil {
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull":
			patience, key := c.pace.stuck, "runner_image"
			if waiting.Reason == "InvalidImageName" || finalPullError.MatchString(waiting.Message) {
				patience = 0
			}
			if container.Name != taskContainer && container.Name != fetchContainer {
				key = "image"
			}
			return fault("pull", patience, "the image %s cannot be pulled (%s): check deploy.kubernetes.%s and deploy.kubernetes.pull_secrets",
				container.Image, cmp.Or(waiting.Message, waiting.Reason), key)
		case "CreateContainerConfigError":
			return fault("config", c.pace.settle, "container %s cannot be set up (%s): check deploy.kubernetes.secrets and deploy.kubernetes.patch", container.Name, waiting.Message)
		case "CreateContainerError", "RunContainerError":
			return fault("create", c.pace.settle, "container %s cannot be started: %s", container.Name, waiting.Message)
		}
	}
	end := lastEnd(container)
	switch {
	case end == nil:
		return finding{}
	case isMain(container.Name):
		if end.Reason == oomKilled {
			return fault("crash", 0, "%s", c.describeEnd(ctx, p, container, "the server"))
		}
		return fault("crash", 0, "a crash loop: %s", c.describeEnd(ctx, p, container, "before it was ready, the server"))
	case end.ExitCode == 0 || container.State.Running != nil:
		return finding{}
	case container.RestartCount == 0 && end.Reason != oomKilled:
		// A download deserves a second try.
		return fault("retry", c.pace.stuck, "%s", c.describeEnd(ctx, p, container, "container "+container.Name))
	}
	return fault("crash", 0, "a crash loop: %s", c.describeEnd(ctx, p, container, "container "+container.Name))
}

const oomKilled = "OOMKilled"

// describeEnd says how a container last ended, with the end of its log.
func (c *Cluster) describeEnd(ctx context.Context, p corev1.Pod, container corev1.ContainerStatus, subject string) string {
	end := lastEnd(container)
	text := fmt.Sprintf("%s exited with code %d", subject, end.ExitCode)
	if end.Reason == oomKilled {
		text = subject + " ran out of memory and was killed (OOMKilled)"
		for _, spec := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
			if limit, ok := spec.Resources.Limits[corev1.ResourceMemory]; ok && spec.Name == container.Name {
				text += ", with a limit of " + limit.String()
			}
		}
		switch container.Name {
		case serverContainer, kserveContainer, fetchContainer:
			text += ": raise deploy.kubernetes.resources.memory"
		}
	}
	if lines := c.lastLines(ctx, p, container); lines != "" {
		text += "; its last lines:\n" + lines
	}
	return text
}

func podReason(p corev1.Pod) string {
	disruption := podCondition(p, corev1.DisruptionTarget)
	return cmp.Or(strings.TrimSpace(p.Status.Reason+" "+p.Status.Message), disruption.Message, "no reason was given")
}

func (c *Cluster) diagnoseUnscheduled(ctx context.Context, p corev1.Pod, verdict string) finding {
	if slices.ContainsFunc(c.eventsOf(ctx, p.UID), func(e corev1.Event) bool { return e.Reason == "TriggeredScaleUp" || e.Reason == "Nominated" }) {
		return progress("waiting for the autoscaler to add a node")
	}
	all, err := list[corev1.Node](ctx, c, nodes, nil)
	scales, advice := c.autoscaler(ctx, all, p.Spec)
	if err == nil {
		if _, err := usableNodes(all, p.Spec); err != nil {
			patience := c.pace.settle
			if scales {
				patience = c.pace.stuck
			}
			return fault("nodes", patience, "%v%s", err, advice)
		}
	}
	if name, count := cardsOf(p.Spec); count > 0 && strings.Contains(verdict, "Insufficient "+string(name)) {
		card := cmp.Or(wantedCard(p.Spec), "GPU")
		if holders := c.passingRuns(ctx, p.Labels[labelRun], wantedCard(p.Spec)); holders != "" {
			return progress("every %s is taken; waiting for %s to end", card, holders)
		}
		return fault("busy", c.pace.stuck, "every %s is taken: no node has %d free. `bench list` shows kept services, which may hold some. The scheduler says: %s%s", card, count, strings.TrimSuffix(verdict, "."), advice)
	}
	return fault("unschedulable", c.pace.stuck, "no node can take pod %s. The scheduler says: %s%s", p.Name, strings.TrimSuffix(verdict, "."), advice)
}

// passingRuns names the other runs, neither kept nor expired, whose pods hold a place on a node
// and so will give it up. With a card, only pods that have that card count.
func (c *Cluster) passingRuns(ctx context.Context, ownUID, card string) string {
	ours := managedLabels()
	claims, _ := list[meta](ctx, c, configMaps, ours)
	running, _ := list[corev1.Pod](ctx, c, pods, ours)
	var names []string
	for _, claim := range claims {
		uid := claim.Labels[labelRun]
		expires, _ := time.Parse(time.RFC3339, claim.Annotations[noteExpires])
		if uid != ownUID && expires.After(c.clock.now()) && slices.ContainsFunc(running, func(p corev1.Pod) bool {
			return p.Labels[labelRun] == uid && p.Spec.NodeName != "" && !hasEnded(p) && (card == "" || wantedCard(p.Spec) == card)
		}) {
			names = append(names, claim.Name)
		}
	}
	return strings.Join(names, ", ")
}

// diagnoseRefusal explains why a controller may not create a pod.
func (c *Cluster) diagnoseRefusal(ctx context.Context, ownUID string, spec corev1.PodSpec, message string) finding {
	if advice := webhookAdvice(message); advice != "" {
		return fault("webhook", c.pace.stuck, "%s", advice)
	}
	if !strings.Contains(message, "exceeded quota") {
		return fault("refused", c.pace.settle, "the cluster refuses the pod: %s", message)
	}
	if holders := c.passingRuns(ctx, ownUID, ""); holders != "" {
		return progress("the namespace's quota is used up; waiting for %s to end", holders)
	}
	if c.quotasHaveRoom(ctx, spec) {
		// A controller backs off for up to 17 minutes.
		return fault("back-off", 20*c.pace.stuck, "the quota has room now; waiting for Kubernetes to try again after: %s", message)
	}
	return fault("quota", c.pace.stuck, "the namespace's quota has no room for the pod: %s", message)
}

// eventsOf returns an object's events, oldest first, or none if they cannot be read.
func (c *Cluster) eventsOf(ctx context.Context, uid types.UID) []corev1.Event {
	found, _ := search[corev1.Event](ctx, c, events, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(uid)})
	slices.SortStableFunc(found, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return found
}

func (c *Cluster) lastEvent(ctx context.Context, uid types.UID) corev1.Event {
	if found := c.eventsOf(ctx, uid); len(found) > 0 {
		return found[len(found)-1]
	}
	return corev1.Event{}
}
