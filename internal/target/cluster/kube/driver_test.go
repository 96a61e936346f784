package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestNodesNeedADriverForTheImagesCUDA(t *testing.T) {
	with := func(label, major string) (n corev1.Node) {
		n.Name, n.Labels = "gpu-"+major, map[string]string{"nvidia.com/" + label: major}
		return n
	}
	old, older, recent := with("cuda.driver-version.major", "570"), with("cuda.driver.major", "535"), with("cuda.driver.major", "580")
	in := new(inspection)
	in.server.LeastDriver = 580
	finds(t, in.checkDrivers([]corev1.Node{old, older}), "driver 580 or later, and node gpu-570 has 570")
	finds(t, in.checkDrivers([]corev1.Node{recent, {}}))
	finds(t, in.warnings)
	finds(t, in.checkDrivers([]corev1.Node{older, recent}))
	finds(t, in.warnings, "gpu-535")
}
