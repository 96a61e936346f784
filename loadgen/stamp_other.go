//go:build !linux || !(amd64 || arm64)

package loadgen

import "net"

// withStamps leaves the connection as it is, so replies are timed as they are read.
func withStamps(conn net.Conn) net.Conn { return conn }
