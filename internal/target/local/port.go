package local

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
)

const loopback = "127.0.0.1"

func listenOnLoopback(port string) (net.Listener, error) {
	listener, err := net.Listen("tcp4", net.JoinHostPort(loopback, port))
	if err != nil {
		return nil, fmt.Errorf("cannot open a loopback port: %w", err)
	}
	return listener, nil
}

// freePort returns a port that was free a moment ago.
func freePort() (int, error) {
	listener, err := listenOnLoopback("0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

func portInUse(port int) bool {
	listener, err := listenOnLoopback(strconv.Itoa(port))
	if err == nil {
		listener.Close()
	}
	return errors.Is(err, syscall.EADDRINUSE)
}
