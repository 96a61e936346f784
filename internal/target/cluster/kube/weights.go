package kube

import (
	"cmp"
	"path"
	"strings"
)

// NeedRunner reports whether the server's pod runs bench to fetch and verify the weights,
// so that the Runner must be known before Deploy. KServe's storage initializer verifies nothing.
func (w Weights) NeedRunner() bool { return w.Claim == "" && w.source() != "" }

func (w Weights) source() string { return cmp.Or(w.S3, w.Hub) }

func (w Weights) folder() string { return strings.TrimPrefix(path.Clean("/"+w.Path), "/") }

// disk is the request that keeps a download, bench's or the engine's own, off a node without room for it.
func (w Weights) disk() map[string]string {
	bytes := w.Bytes
	switch {
	case w.Claim != "" || bytes == 0:
		return nil
	case w.Hub != "":
		bytes *= 2 // The Hub's cache, and the copy that is served.
	}
	return map[string]string{"ephemeral-storage": gibibytes(bytes)}
}
