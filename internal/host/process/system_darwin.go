package process

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func ownBinary() (string, error) { return os.Executable() }

// adoptOrphans does nothing: macOS gives every orphan to launchd. One that stays
// in the program's process group is still found.
func adoptOrphans() {}

func programAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func processTable() ([]entry, error) {
	const zombie = 5 // SZOMB
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	if err != nil {
		return nil, err
	}
	table := make([]entry, len(rows))
	for i, row := range rows {
		table[i] = entry{
			pid: int(row.Proc.P_pid), parent: int(row.Eproc.Ppid), group: int(row.Eproc.Pgid),
			name: unix.ByteSliceToString(row.Proc.P_comm[:]), dead: row.Proc.P_stat == zombie,
		}
	}
	return table, nil
}

// portOwner asks lsof, which is part of macOS and sees this user's processes.
func portOwner(port int, members []entry) (Owner, error) {
	listed, err := exec.Command("/usr/sbin/lsof", "-nP", "-t", "-iTCP:"+strconv.Itoa(port), "-sTCP:LISTEN").Output()
	if exit := new(exec.ExitError); err != nil && !errors.As(err, &exit) { // it exits 1 on finding nothing
		return Nobody, err
	}
	owner := Nobody
	for pid := range strings.FieldsSeq(string(listed)) {
		if !slices.ContainsFunc(members, func(p entry) bool { return strconv.Itoa(p.pid) == pid }) {
			return Stranger, nil
		}
		owner = Member
	}
	return owner, nil
}
