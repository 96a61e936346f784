package process

import (
	"syscall"
	"time"
)

const (
	pollInterval = 20 * time.Millisecond
	// killWait allows for a process that is giving back a great deal of memory.
	killWait = 15 * time.Second
)

// entry is a row of the system's process table.
type entry struct {
	pid, parent, group int
	name               string
	dead               bool // ended, and not yet collected by its parent
}

// family is the program's process group, and whatever else descends from the
// keeper or from that group.
type family struct{ keeper, group int }

// members returns the family's living processes.
func (f family) members() ([]entry, error) {
	table, err := processTable()
	if err != nil {
		return nil, err
	}
	var living []entry
	related := map[int]bool{f.keeper: true}
	for grew := true; grew; {
		grew = false
		for _, p := range table {
			if related[p.pid] || (p.group != f.group && !related[p.parent]) {
				continue
			}
			related[p.pid], grew = true, true
			if !p.dead {
				living = append(living, p)
			}
		}
	}
	return living, nil
}

// signal sends sig once to every member, and returns who they were. Signal 0 only looks.
func (f family) signal(sig syscall.Signal) (pids []int) {
	members, err := f.members()
	if syscall.Kill(-f.group, sig) == nil && err != nil {
		return []int{f.group} // with no process table, the group is all we know
	}
	for _, p := range members {
		if p.group != f.group {
			_ = syscall.Kill(p.pid, sig)
		}
		pids = append(pids, p.pid)
	}
	return pids
}

// end sends SIGTERM, kills what is left after the grace, and returns the
// survivors. Closing hurry cuts the grace to shortGrace.
func (f family) end(grace time.Duration, hurry <-chan struct{}) []int {
	f.signal(syscall.SIGTERM)
	f.signal(syscall.SIGCONT) // a stopped process would sit out the whole grace
	began := time.Now()
	for time.Since(began) < grace && len(f.signal(0)) > 0 {
		select {
		case <-hurry:
			grace, hurry = shortGrace, nil
		case <-time.After(pollInterval):
		}
	}
	return f.kill()
}

// kill repeats SIGKILL, since a member may have forked meanwhile, and returns the survivors.
func (f family) kill() []int {
	for began := time.Now(); ; time.Sleep(pollInterval) {
		if left := f.signal(syscall.SIGKILL); len(left) == 0 || time.Since(began) > killWait {
			return left
		}
	}
}
