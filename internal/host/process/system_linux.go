package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// ownBinary works even when the file has been rebuilt or removed.
func ownBinary() (string, error) { return "/proc/self/exe", nil }

// adoptOrphans keeps a descendant that makes itself a daemon in the family.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// programAttributes adds Pdeathsig for when the keeper is killed too. That follows
// the thread that started the program, and init functions run on the main one.
func programAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func processTable() ([]entry, error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	var table []entry
	for _, process := range processes {
		stat, err := process.Stat()
		if err != nil {
			continue // it has ended
		}
		// The first thread shows as a zombie while others still hold the files and memory.
		dead := (stat.State == "Z" || stat.State == "X") && stat.NumThreads <= 1
		table = append(table, entry{pid: stat.PID, parent: stat.PPID, group: stat.PGRP, name: stat.Comm, dead: dead})
	}
	return table, nil
}

// portOwner matches the port's listening sockets with the members' open files.
func portOwner(port int, members []entry) (Owner, error) {
	sockets, err := listeningSockets(port)
	if err != nil || len(sockets) == 0 {
		return Nobody, err
	}
	for _, member := range members {
		process, err := procfs.NewProc(member.pid)
		if err != nil {
			continue // it has ended
		}
		links, _ := process.FileDescriptorTargets()
		for _, link := range links {
			delete(sockets, link)
		}
	}
	if len(sockets) > 0 {
		return Stranger, nil
	}
	return Member, nil
}

// listeningSockets names the sockets as the links in /proc/PID/fd do. procfs has deprecated its reader of these tables.
func listeningSockets(port int) (map[string]bool, error) {
	const addressField, stateField, inodeField, listening = 1, 3, 9, "0A"
	sockets, suffix := map[string]bool{}, fmt.Sprintf(":%04X", port)
	for _, protocol := range []string{"tcp", "tcp6"} {
		table, err := os.ReadFile("/proc/net/" + protocol)
		if err != nil && (protocol == "tcp" || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
		for line := range strings.Lines(string(table)) {
			fields := strings.Fields(line)
			if len(fields) > inodeField && fields[stateField] == listening && strings.HasSuffix(fields[addressField], suffix) {
				sockets["socket:["+fields[inodeField]+"]"] = true
			}
		}
	}
	return sockets, nil
}
