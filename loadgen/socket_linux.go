//go:build amd64 || arm64

package loadgen

import (
	"cmp"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socket is a TCP connection that the shared poller watches in place of the Go runtime. It reads with
// recvmsg, which also gives the time at which the kernel took in the read's last packet.
// Its user makes one Read and one Write at a time. Only reads have a deadline.
type socket struct {
	// lastEvent and mayHold belong to the poller. What each packet touches comes first, to share the CPU's cache lines.
	lastEvent time.Duration
	mayHold   bool

	// mu guards the fields down to the deadline. It is also held through each system call, so that none meets a descriptor that was closed and given out again.
	mu sync.Mutex
	// drained says that the kernel has nothing more, so that a read can wait without trying first.
	drained bool
	// ending is set once the peer has closed, which no later event would repeat.
	ending bool
	// blocked is set while a write waits for room.
	blocked bool
	// holding says that the reader was not woken for the latest packet.
	holding bool
	fd      int
	// broken keeps a failure, which the kernel reports only once.
	broken   error
	shortest shortest
	backlog  backlog
	expired  bool
	deadline *time.Timer

	// readable and writable each hold one notice that a call may now get further.
	readable, writable chan struct{}
	arrivals           *arrivals
	poller             *poller
	// Conn is the runtime's closed handle, which still knows the addresses.
	net.Conn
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

// awaken takes the poller's event. mayHold lets a usual packet wait in the backlog.
func (s *socket) awaken(events uint32, mayHold bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blocked {
		notify(s.writable)
	}
	if events&(unix.EPOLLIN|endingEvents) == 0 {
		// An earlier event's read took this one's packet. The poller reviews only the sockets that may still hold.
		if !mayHold && !s.backlog.empty() {
			notify(s.readable)
		}
		return
	}
	s.ending = s.ending || events&endingEvents != 0
	mayHold, s.drained = mayHold && s.drained && !s.ending, false
	if s.holding = mayHold && s.hold(); !s.holding {
		notify(s.readable)
	}
}

// hold reads into the backlog, and reports whether the reader can sleep on.
func (s *socket) hold() bool {
	if !s.backlog.fits(0) {
		return false
	}
	got, err := s.receive(s.backlog.space())
	if err != nil {
		s.backlog.freeIfEmpty()
		return false
	}
	return s.backlog.add(got) && s.shortest.usual(got.size)
}

// release ends a hold.
func (s *socket) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.backlog.empty() {
		notify(s.readable)
	}
}

func (s *socket) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	for {
		switch got, err := s.next(p); err {
		case nil:
			if s.arrivals != nil {
				s.arrivals.note(got)
			}
			return got.size, nil
		case unix.EAGAIN: //nolint:errorlint // it is never wrapped
			<-s.readable
		case io.EOF:
			return 0, err
		default:
			return 0, s.failure("read", err)
		}
	}
}

func (s *socket) next(p []byte) (got packet, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.backlog.empty():
		return s.backlog.take(p), nil
	case s.drained && !s.expired:
		return got, unix.EAGAIN
	}
	if got, err = s.receive(p); s.expired && err == unix.EAGAIN { //nolint:errorlint // it is never wrapped
		err = os.ErrDeadlineExceeded
	}
	return got, err
}

// receive needs the lock. It never blocks, so its call is raw: announcing it to the scheduler would wake the
// runtime's monitor thread. A packet that came before the kernel had switched stamps on has none.
func (s *socket) receive(p []byte) (packet, error) {
	if s.broken != nil {
		return packet{}, s.broken
	}
	var control struct {
		header unix.Cmsghdr
		stamp  unix.Timespec
	}
	message := unix.Msghdr{
		Iov: &unix.Iovec{Base: &p[0], Len: uint64(len(p))}, Iovlen: 1,
		Control: (*byte)(unsafe.Pointer(&control)), Controllen: uint64(unsafe.Sizeof(control)),
	}
	size, _, errno := syscall.RawSyscall(unix.SYS_RECVMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&message)), 0)
	switch {
	case errno == unix.EAGAIN:
		s.drained = true
		return packet{}, errno
	case errno != 0:
		s.broken = errno
		return packet{}, errno
	case size == 0:
		return packet{}, io.EOF
	}
	got := packet{size: int(size), read: time.Now()}
	if control.header.Level == unix.SOL_SOCKET && control.header.Type == unix.SCM_TIMESTAMPNS {
		got.stamp = control.stamp.Nano()
	}
	s.drained = got.size < len(p) && !s.ending
	return got, nil
}

func (s *socket) Write(p []byte) (written int, err error) {
	s.poller.writes.Add(1)
	for written < len(p) {
		n, err := s.send(p[written:])
		if written += n; err == unix.EAGAIN { //nolint:errorlint // it is never wrapped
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
	// A request after a held packet shows that this server's replies end like any token.
	if s.blocked = errno == unix.EAGAIN; s.blocked || s.holding {
		s.poller.heldUp.Store(true)
	}
	if s.shortest, s.holding = 0, false; errno != 0 {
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
	s.fd, s.broken, s.drained = -1, net.ErrClosed, false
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
