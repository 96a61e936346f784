package cluster

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// podSpec is the part of a pod's spec that the agent honours.
type podSpec struct {
	NodeName, RestartPolicy       string
	TerminationGracePeriodSeconds int
	InitContainers, Containers    []container
	Volumes                       []volume
}

type container struct {
	Name, Image, WorkingDir                          string
	Command, Args                                    []string
	Env                                              []envVar
	EnvFrom                                          []envSource
	Ports                                            []containerPort
	VolumeMounts                                     []struct{ Name, MountPath, SubPath string }
	StartupProbe, ReadinessProbe, LivenessProbe      *probe
	TerminationMessagePath, TerminationMessagePolicy string
}

type containerPort struct {
	Name          string
	ContainerPort int
}

// port resolves a number or a name, and is 0 for an unknown name.
func (c container) port(port intstr.IntOrString) int {
	for _, p := range c.Ports {
		if port.Type == intstr.String && p.Name == port.StrVal {
			return p.ContainerPort
		}
	}
	return int(port.IntVal)
}

type envVar struct {
	Name, Value string
	ValueFrom   *struct {
		SecretKeyRef, ConfigMapKeyRef *reference
		FieldRef                      *struct{ FieldPath string }
	}
}

type envSource struct {
	Prefix                  string
	SecretRef, ConfigMapRef *reference
}

type reference struct {
	Name, Key string
	Optional  bool
}

type volume struct {
	Name                  string
	Secret, ConfigMap     *volumeFiles
	PersistentVolumeClaim *struct{ ClaimName string }
}

type volumeFiles struct {
	Name, SecretName string
	Optional         bool
	DefaultMode      uint32
	Items            []struct{ Key, Path string }
}

type probe struct {
	HTTPGet, TCPSocket *struct {
		Path        string
		Port        intstr.IntOrString
		HTTPHeaders []struct{ Name, Value string }
	}
	InitialDelaySeconds, PeriodSeconds, FailureThreshold int
}

type containerStatus struct {
	Name         string         `json:"name"`
	Image        string         `json:"image"`
	Ready        bool           `json:"ready"`
	Started      bool           `json:"started"`
	RestartCount int            `json:"restartCount"`
	State        containerState `json:"state"`
	LastState    containerState `json:"lastState"`
}

type containerState struct {
	Waiting    *waiting    `json:"waiting,omitempty"`
	Running    *running    `json:"running,omitempty"`
	Terminated *terminated `json:"terminated,omitempty"`
}

type waiting struct {
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
}

type running struct {
	StartedAt metav1.Time `json:"startedAt"`
}

type terminated struct {
	ExitCode   int         `json:"exitCode"`
	Reason     string      `json:"reason"`
	Message    string      `json:"message,omitempty"`
	StartedAt  metav1.Time `json:"startedAt"`
	FinishedAt metav1.Time `json:"finishedAt"`
}
