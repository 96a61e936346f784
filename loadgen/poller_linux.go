//go:build amd64 || arm64

package loadgen

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// poller is the process's one edge-triggered epoll. It wakes a socket's reader only when there is something to read.
type poller struct {
	fd      int
	origin  time.Time
	events  [batchSize]unix.EpollEvent
	notices [batchSize]notice
	// The sockets tell the tempo of their writes, and of a request that polling held up.
	writes  atomic.Int64
	heldUp  atomic.Bool
	helpers sync.WaitGroup

	mu    sync.Mutex
	tempo tempo
	// sockets are indexed by descriptor.
	sockets []*socket
}

const batchSize = 256

// notice is an event on its way to its socket.
type notice struct {
	socket  *socket
	events  uint32
	mayHold bool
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
		shared.poller = &poller{fd: fd, origin: time.Now()}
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
	p.sockets = append(p.sockets, make([]*socket, max(s.fd+1-len(p.sockets), 0))...)
	p.sockets[s.fd] = s
	return nil
}

// remove does not leave it to the close, since a child process may hold a copy of the descriptor for a moment.
func (p *poller) remove(s *socket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, s.fd, nil)
	p.sockets[s.fd] = nil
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
func (p *poller) poll() bool {
	now := time.Since(p.origin)
	notices := p.gather(p.notices[:0], now)
	// A backed-up load may be more than one core can read.
	for len(notices) == batchSize {
		full := slices.Clone(notices)
		p.helpers.Go(func() { deliver(full) })
		notices = p.gather(p.notices[:0], now)
	}
	deliver(notices)
	p.helpers.Wait()
	ticking, quiet := p.review(now)
	for _, s := range quiet {
		s.release()
	}
	return ticking
}

// review renews the tempo once a period, and finds the sockets whose backlog no further packet has come to end.
func (p *poller) review(now time.Duration) (ticking bool, quiet []*socket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ticking = p.tempo.ticking; !p.tempo.due(now) {
		return ticking, nil
	}
	if p.tempo.decide(now, int(p.writes.Swap(0)), p.heldUp.Swap(false)); ticking {
		for _, s := range p.sockets {
			if s != nil && s.mayHold && (now-s.lastEvent >= tempoPeriod || !p.tempo.ticking) {
				s.mayHold, quiet = false, append(quiet, s)
			}
		}
	}
	return p.tempo.ticking, quiet
}

func (p *poller) gather(notices []notice, now time.Duration) []notice {
	p.mu.Lock()
	defer p.mu.Unlock()
	n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd), uintptr(unsafe.Pointer(&p.events)), batchSize, 0, 0, 0)
	if errno != 0 {
		return notices // without a timeout it is never interrupted
	}
	for _, event := range p.events[:n] {
		s := p.sockets[event.Fd]
		gap := now - s.lastEvent
		p.tempo.count(gap)
		s.lastEvent, s.mayHold = now, p.tempo.ticking && gap >= calmGap && gap < tempoPeriod
		notices = append(notices, notice{s, event.Events, s.mayHold})
	}
	return notices
}

func deliver(notices []notice) {
	for _, n := range notices {
		n.socket.awaken(n.events, n.mayHold)
	}
}
