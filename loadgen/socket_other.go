//go:build !linux || !(amd64 || arm64)

package loadgen

import "net"

// adopt leaves the connection to the Go runtime, so replies are timed as they are read.
func adopt(conn net.Conn) (net.Conn, error) { return conn, nil }
