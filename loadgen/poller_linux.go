//go:build amd64 || arm64

package loadgen

import (
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// poller is the process's one edge-triggered epoll. It wakes a socket's reader only when there is something to read.
type poller struct {
	fd     int
	origin time.Time
	tempo  tempo
	events [256]unix.EpollEvent
	// The sockets count these for the tempo.
	writes, blockedWrites atomic.Int64

	mu      sync.Mutex
	sockets map[int32]*socket
}

var shared struct {
	sync.Mutex
	poller *poller
}

// sharedPoller starts it at first need. A failure is not kept, since descriptors may be free again later.
func sharedPoller() (*poller, error) {
	shared.Lock()
	defer shared.Unlock()
	if shared.poller == nil {
		fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
		if err != nil {
			return nil, os.NewSyscallError("epoll_create1", err)
		}
		_ = unix.SetNonblock(fd, true) // which makes os.NewFile watch it
		shared.poller = &poller{fd: fd, origin: time.Now(), sockets: map[int32]*socket{}}
		go shared.poller.run()
	}
	return shared.poller, nil
}

const endingEvents = unix.EPOLLRDHUP | unix.EPOLLHUP | unix.EPOLLERR | unix.EPOLLPRI

func (p *poller) add(s *socket) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLOUT | endingEvents | unix.EPOLLET, Fd: int32(s.fd)}
	if err := unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, s.fd, &event); err != nil {
		return os.NewSyscallError("epoll_ctl", err)
	}
	p.sockets[event.Fd] = s
	return nil
}

// remove does not leave it to the close, since a child process may hold a copy of the descriptor for a moment.
func (p *poller) remove(s *socket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, s.fd, nil)
	delete(p.sockets, int32(s.fd))
}

func (p *poller) run() {
	for {
		if !p.poll() {
			p.pollPromptly()
		}
		time.Sleep(tick)
	}
}

// pollPromptly has the runtime wake this goroutine for each event, until the tempo changes. The runtime
// watches a copy of the descriptor, so that closing the copy ends those wake-ups.
func (p *poller) pollPromptly() {
	fd, err := unix.FcntlInt(uintptr(p.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return // it is tried again after a tick
	}
	watched := os.NewFile(uintptr(fd), "epoll")
	defer watched.Close()
	if raw, err := watched.SyscallConn(); err == nil {
		_ = raw.Read(func(uintptr) bool { return p.poll() })
	}
}

// poll passes on every event that is waiting, and reports whether the next poll can wait for a tick.
func (p *poller) poll() (ticking bool) {
	now := time.Since(p.origin)
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd), uintptr(unsafe.Pointer(&p.events)), uintptr(len(p.events)), 0, 0, 0)
		if errno != 0 {
			n = 0 // without a timeout it is never interrupted
		}
		for _, event := range p.events[:n] {
			p.pass(event, now)
		}
		if int(n) < len(p.events) {
			break
		}
	}
	if p.tempo.due(now) {
		p.tempo.decide(now, int(p.writes.Swap(0)), p.blockedWrites.Swap(0) > 0)
	}
	return p.tempo.ticking
}

func (p *poller) pass(event unix.EpollEvent, now time.Duration) {
	s := p.sockets[event.Fd]
	if event.Events&endingEvents != 0 {
		s.ending.Store(true)
	}
	if event.Events&(unix.EPOLLIN|endingEvents) != 0 {
		p.tempo.count(now - s.lastEvent)
		s.lastEvent = now
		notify(s.readable)
	}
	if s.blocked.Load() {
		notify(s.writable)
	}
}
