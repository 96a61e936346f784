package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"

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
	folders, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var table []entry
	for _, folder := range folders {
		pid, err := strconv.Atoi(folder.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + folder.Name() + "/stat") // it may have ended
		if p, ok := parseStat(string(stat)); ok {
			p.pid = pid
			table = append(table, p)
		}
	}
	return table, nil
}

// parseStat reads "pid (name) state parent group ...". The name may hold anything.
func parseStat(stat string) (entry, bool) {
	const threadsField = 17
	start, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	if start < 0 || end < start {
		return entry{}, false
	}
	fields := strings.Fields(stat[end+1:])
	if len(fields) <= threadsField {
		return entry{}, false
	}
	parent, parentErr := strconv.Atoi(fields[1])
	group, groupErr := strconv.Atoi(fields[2])
	// The first thread shows as a zombie while others still hold the files and memory.
	threads, _ := strconv.Atoi(fields[threadsField])
	dead := (fields[0] == "Z" || fields[0] == "X") && threads <= 1
	return entry{parent: parent, group: group, name: stat[start+1 : end], dead: dead}, parentErr == nil && groupErr == nil
}

// portOwner matches the port's listening sockets with the members' open files.
func portOwner(port int, members []entry) (Owner, error) {
	sockets, err := listeningSockets(port)
	if err != nil || len(sockets) == 0 {
		return Nobody, err
	}
	for _, p := range members {
		folder := fmt.Sprintf("/proc/%d/fd/", p.pid)
		files, _ := os.ReadDir(folder) // it may have ended
		for _, file := range files {
			link, _ := os.Readlink(folder + file.Name())
			delete(sockets, link)
		}
	}
	if len(sockets) > 0 {
		return Stranger, nil
	}
	return Member, nil
}

// listeningSockets names the sockets as the links in /proc/PID/fd do.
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
