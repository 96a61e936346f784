package kube

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/servebench/servebench/internal/failure"
)

// ProfilerSuffix ends the name of the service that is profiled beside a kept one.
const ProfilerSuffix = "-profiler"

const (
	maxLabel = 63
	// KServe makes the label isvc.NAME-predictor and the host NAME-predictor-NAMESPACE,
	// and checks the length of neither when it admits an object.
	maxKServeName          = maxLabel - len("isvc.-predictor")
	maxKServeWithNamespace = maxLabel - len("-predictor-")
	shortestServiceName    = 12
)

var (
	validName   = regexp.MustCompile(`^[a-z]([a-z0-9-]*[a-z0-9])?$`)
	notInNames  = regexp.MustCompile(`[^a-z0-9]+`)
	versionTail = regexp.MustCompile(`-v\d{1,4}$`)
)

// ServiceName makes a name of a submission id that both targets accept, with room for
// ProfilerSuffix. A long id keeps its start and its version around a hash of the whole.
func ServiceName(submissionID, namespace string) string {
	name := strings.Trim(notInNames.ReplaceAllString(strings.ToLower(submissionID), "-"), "-")
	if !validName.MatchString(name) {
		name = strings.TrimRight("m-"+name, "-")
	}
	limit := max(shortestServiceName, min(maxKServeName, maxKServeWithNamespace-len(namespace))-len(ProfilerSuffix))
	if len(name) <= limit {
		return name
	}
	hash := sha256.Sum256([]byte(submissionID))
	tail := fmt.Sprintf("-%x%s", hash[:2], versionTail.FindString(name))
	return strings.TrimRight(name[:limit-len(tail)], "-") + tail
}

func checkName(name string) error {
	if len(name) > maxLabel || !validName.MatchString(name) {
		return failure.Input("%q cannot name a Kubernetes service: use up to %d lowercase letters, digits and hyphens, starting with a letter and not ending in a hyphen", name, maxLabel)
	}
	return nil
}

func checkServerName(server Server, namespace string) error {
	if err := checkName(server.Name); err != nil {
		return err
	}
	switch room := maxKServeWithNamespace - len(server.Name); {
	case server.Target != TargetKServe:
	case len(server.Name) > maxKServeName:
		return failure.Input("KServe allows a name of %d characters, and %q has %d", maxKServeName, server.Name, len(server.Name))
	case len(namespace) > room:
		// ServiceName has shortened the name as far as it goes.
		return failure.Input("KServe joins the service %s and its namespace in one host name, which leaves the namespace %d characters, and %s has %d: "+
			"set a shorter deploy.kubernetes.namespace, or set deploy.target to kubernetes", server.Name, room, namespace, len(namespace))
	}
	return nil
}

func credentialsName(run Run) string    { return run.Name + "-credentials" }
func runnerName(run Run) string         { return run.Name + "-runner" }
func envName(owner string) string       { return owner + "-env" }
func jobName(run Run, task Task) string { return run.Name + "-" + task.Name }

// workloadName is the name of a server's Deployment and Service.
func workloadName(server Server) string {
	if server.Target == TargetKServe {
		return server.Name + "-predictor"
	}
	return server.Name
}
