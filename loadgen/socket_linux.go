//go:build amd64 || arm64

package loadgen

import (
	"cmp"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socket is a TCP connection that the shared poller watches in place of the Go runtime. It reads with
// recvmsg, which also gives the time at which the kernel took in the read's last packet.
// Its user makes one Read and one Write at a time. Only reads have a deadline.
type socket struct {
	// Conn is the runtime's closed handle, which still knows the addresses.
	net.Conn
	poller *poller
	// readable and writable each hold one notice that a call may now get further.
	readable, writable chan struct{}
	// lastEvent belongs to the poller.
	lastEvent time.Duration
	// ending is set once the peer has closed, which no later event would repeat.
	ending  atomic.Bool
	blocked atomic.Bool

	// drained says that the last read left nothing, so the next can wait without trying first.
	drained  bool
	arrivals *arrivals

	// mu is held through each system call, so that none meets a descriptor that was closed and given out again.
	mu       sync.Mutex
	fd       int
	deadline *time.Timer
	expired  bool
}

// adopt moves a TCP connection to the shared poller. Other kinds stay as they are, as do all where the kernel will not stamp packets.
func adopt(conn net.Conn) (net.Conn, error) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn, nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: conn, readable: make(chan struct{}, 1), writable: make(chan struct{}, 1)}
	var unstamped, uncopied error
	err = raw.Control(func(fd uintptr) {
		if unstamped = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1); unstamped == nil {
			// Only closing the runtime's descriptor stops the runtime from waking for each packet.
			s.fd, uncopied = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
		}
	})
	if unstamped != nil {
		return conn, nil //nolint:nilerr // the portable path still works
	}
	if err = cmp.Or(err, os.NewSyscallError("fcntl", uncopied)); err != nil {
		return nil, err
	}
	_ = conn.Close()
	if s.poller, err = sharedPoller(); err == nil {
		err = s.poller.add(s)
	}
	if err != nil {
		_ = unix.Close(s.fd)
		return nil, err
	}
	return s, nil
}

func notify(waiter chan struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}

func (s *socket) reportTo(a *arrivals) { s.arrivals = a }

func (s *socket) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	for {
		if s.drained && !s.ending.Load() {
			<-s.readable
		}
		n, stamp, err := s.receive(p)
		switch {
		case err == unix.EAGAIN: //nolint:errorlint // it is never wrapped, and this is the hot path
			s.drained = false
			<-s.readable
			continue
		case err != nil:
			s.drained = false
			return 0, s.failure("read", err)
		case n == 0:
			s.drained = false
			return 0, io.EOF
		}
		if s.drained = n < len(p); s.arrivals != nil {
			s.arrivals.note(stamp)
		}
		return n, nil
	}
}

// receive never blocks, so its call is raw: announcing it to the scheduler would wake the runtime's monitor thread.
// The stamp is zero for a packet that came before the kernel had switched stamps on.
func (s *socket) receive(p []byte) (n int, stamp int64, err error) {
	var control struct {
		header unix.Cmsghdr
		stamp  unix.Timespec
	}
	message := unix.Msghdr{
		Iov: &unix.Iovec{Base: &p[0], Len: uint64(len(p))}, Iovlen: 1,
		Control: (*byte)(unsafe.Pointer(&control)), Controllen: uint64(unsafe.Sizeof(control)),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fd < 0 {
		return 0, 0, net.ErrClosed
	}
	if s.expired {
		notify(s.readable) // for the next read, should this one get data
	}
	received, _, errno := syscall.RawSyscall(unix.SYS_RECVMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&message)), 0)
	switch {
	case errno == unix.EAGAIN && s.expired:
		return 0, 0, os.ErrDeadlineExceeded
	case errno != 0:
		return 0, 0, errno
	case control.header.Level == unix.SOL_SOCKET && control.header.Type == unix.SCM_TIMESTAMPNS:
		stamp = control.stamp.Nano()
	}
	return int(received), stamp, nil
}

func (s *socket) Write(p []byte) (written int, err error) {
	s.poller.writes.Add(1)
	defer s.blocked.Store(false)
	for written < len(p) {
		s.blocked.Store(true)
		n, err := s.send(p[written:])
		if written += n; err == unix.EAGAIN { //nolint:errorlint // it is never wrapped
			s.poller.blockedWrites.Add(1)
			<-s.writable
		} else if err != nil {
			return written, s.failure("write", err)
		}
	}
	return written, nil
}

func (s *socket) send(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fd < 0 {
		return 0, net.ErrClosed
	}
	n, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO, uintptr(s.fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), unix.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func (s *socket) failure(operation string, err error) error {
	return &net.OpError{Op: operation, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: err}
}

// SetReadDeadline ends only a read that would have to wait.
func (s *socket) SetReadDeadline(deadline time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deadline != nil {
		s.deadline.Stop()
	}
	s.deadline, s.expired = nil, false
	if deadline.IsZero() {
		return nil
	}
	wait := time.Until(deadline)
	if wait <= 0 {
		s.expired = true
		notify(s.readable)
		return nil
	}
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.expired = s.expired || s.deadline == timer
		notify(s.readable)
	})
	s.deadline = timer
	return nil
}

func (s *socket) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fd < 0 {
		return net.ErrClosed
	}
	s.poller.remove(s)
	err := unix.Close(s.fd)
	s.fd = -1
	notify(s.readable)
	notify(s.writable)
	return os.NewSyscallError("close", err)
}

// awaitReset follows a close that came in place of a reply. If the server had not read
// the request, its kernel sends a reset after the close.
func (s *socket) awaitReset() (came bool) {
	for wait := time.Millisecond; wait < 20*time.Millisecond && !came; wait *= 4 {
		time.Sleep(wait)
		s.mu.Lock()
		errno, _ := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_ERROR)
		s.mu.Unlock()
		came = errno != 0
	}
	return came
}
