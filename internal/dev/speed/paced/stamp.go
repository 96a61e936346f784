package paced

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

// Listen opens a loopback port whose connections have the kernel's receive stamps.
func Listen(ctx context.Context) (net.Listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var refused error
		err := raw.Control(func(fd uintptr) {
			refused = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_TIMESTAMP, 1)
		})
		return cmp.Or(err, refused)
	}}
	return config.Listen(ctx, "tcp", "127.0.0.1:0")
}

// stampedConn notes when the bytes last read came, so that the server's own delay in
// reading a request is not charged to the client.
type stampedConn struct {
	net.Conn
	arrived time.Time
	control [64]byte
}

func (r *stampedConn) Read(p []byte) (int, error) {
	raw, err := r.Conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var n, controlLength int
	var failed error
	err = raw.Read(func(fd uintptr) bool {
		n, controlLength, _, _, failed = syscall.Recvmsg(int(fd), p, r.control[:], 0)
		return !errors.Is(failed, syscall.EAGAIN)
	})
	if err = cmp.Or(err, failed); err != nil || n == 0 {
		return 0, cmp.Or(err, io.EOF)
	}
	r.arrived = time.Now()
	if messages, _ := syscall.ParseSocketControlMessage(r.control[:controlLength]); len(messages) == 1 {
		var stamp syscall.Timeval
		if _, err := binary.Decode(messages[0].Data, binary.NativeEndian, &stamp); err == nil {
			r.arrived = time.Unix(stamp.Unix())
		}
	}
	return n, nil
}
