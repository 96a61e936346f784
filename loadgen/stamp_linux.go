//go:build amd64 || arm64

package loadgen

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// stampedConn reads with recvmsg, which also gives the time at which the kernel took in
// the read's last packet. Like net/http, its user makes one Read at a time.
type stampedConn struct {
	net.Conn
	raw      syscall.RawConn
	arrivals atomic.Pointer[arrivals]
	refused  atomic.Bool

	// The system call's arguments and results live here, so that a read allocates nothing.
	attempt func(fd uintptr) bool
	message unix.Msghdr
	buffer  unix.Iovec
	control struct {
		header unix.Cmsghdr
		stamp  unix.Timespec
	}
	received int
	errno    syscall.Errno
}

// withStamps returns the connection as it is if the kernel will not stamp its packets.
func withStamps(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	var refused error
	err = raw.Control(func(fd uintptr) { refused = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) })
	if err != nil || refused != nil {
		return conn
	}
	c := &stampedConn{Conn: conn, raw: raw}
	c.attempt = c.receive
	c.message = unix.Msghdr{Iov: &c.buffer, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&c.control))}
	return c
}

func (c *stampedConn) reportTo(a *arrivals) { c.arrivals.Store(a) }

func (c *stampedConn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.buffer = unix.Iovec{Base: &p[0], Len: uint64(len(p))}
	err := c.raw.Read(c.attempt)
	c.buffer.Base = nil
	switch {
	case err != nil:
		return 0, err
	case c.errno != 0:
		return 0, &net.OpError{Op: "read", Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError("recvmsg", c.errno)}
	case c.received == 0:
		if a := c.arrivals.Load(); a != nil && a.latest.Load() == 0 {
			c.awaitReset()
		}
		return 0, io.EOF
	}
	if a := c.arrivals.Load(); a != nil {
		a.note(c.stamp())
	}
	return c.received, nil
}

// receive reports false if there is nothing to read yet. The socket never blocks, so the
// call is raw: announcing it to the scheduler would wake the runtime's monitor thread.
func (c *stampedConn) receive(fd uintptr) bool {
	for {
		c.message.Controllen = uint64(unsafe.Sizeof(c.control))
		n, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, fd, uintptr(unsafe.Pointer(&c.message)), 0)
		if errno != unix.EINTR {
			c.received, c.errno = int(n), errno
			return errno != unix.EAGAIN
		}
	}
}

// stamp is zero for a packet that came before the kernel had switched stamps on.
func (c *stampedConn) stamp() int64 {
	header := &c.control.header
	if c.message.Controllen < uint64(unsafe.Sizeof(c.control)) || header.Level != unix.SOL_SOCKET || header.Type != unix.SCM_TIMESTAMPNS {
		return 0
	}
	return c.control.stamp.Nano()
}

// awaitReset follows a close that came in place of a reply. If the server had not read
// the request, its kernel sends a reset after the close.
func (c *stampedConn) awaitReset() {
	for wait := time.Millisecond; wait < 20*time.Millisecond && !c.refused.Load(); wait *= 4 {
		time.Sleep(wait)
		_ = c.raw.Control(func(fd uintptr) {
			if errno, _ := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_ERROR); errno != 0 {
				c.refused.Store(true)
			}
		})
	}
}

// Write notices the same reset, where it comes while a request is still being written.
func (c *stampedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if a := c.arrivals.Load(); errors.Is(err, unix.EPIPE) && a != nil && a.latest.Load() == 0 {
		c.refused.Store(true)
	}
	return n, err
}

// refusedData reports that the server closed the connection without reading the last request.
func (c *stampedConn) refusedData() bool { return c.refused.Load() }
