package testbed

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
)

// StartSlurm runs a real cluster of one node on loopback until the test ends, and returns its SLURM_CONF.
// The node claims 64 cores and two GPUs. Its partitions are main, urgent, which preempts that, and closed, which starts no job.
func StartSlurm(t testing.TB) string {
	t.Helper()
	munged, controller, node := systemProgram(t, "munged", "munge"), systemProgram(t, "slurmctld", "slurmctld"), systemProgram(t, "slurmd", "slurmd")
	Program(t, "sbatch", "run `apt-get install slurm-client`")
	// A socket's path must be short.
	dir, err := os.MkdirTemp("", "slurm") //nolint:usetesting // see above
	account, userErr := user.Current()
	if err != nil || userErr != nil {
		t.Fatal(err, userErr)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	in := func(name string) string { return filepath.Join(dir, name) }
	mustWrite(t, in("munge.key"), rand.Text()+rand.Text())
	startDaemon(t, dir, func() bool { _, err := os.Stat(in("munge")); return err == nil },
		exec.Command(munged, "--foreground", "--force", "--socket", in("munge"), "--key-file", in("munge.key"), "--pid-file", in("munge.pid"), "--seed-file", in("munge.seed")))

	mustWrite(t, in("gres.conf"), "Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
	controllerPort := freePort(t)
	mustWrite(t, in("slurm.conf"), fmt.Sprintf(`ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=%[3]s
SlurmdPort=%[4]s
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=%[2]s
SlurmdUser=%[2]s
AuthInfo=socket=%[1]s/munge
StateSaveLocation=%[1]s/state
SlurmdSpoolDir=%[1]s/spool
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdPidFile=%[1]s/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=64 Gres=gpu:2
PartitionName=main Nodes=node Default=YES
PartitionName=urgent Nodes=node PriorityTier=2
PartitionName=closed Nodes=node State=DOWN
`, dir, account.Username, controllerPort, freePort(t)))
	// The daemons bind to the address of their machine's name, so each gets a namespace in which that is localhost.
	command := func(args ...string) *exec.Cmd {
		unshare := []string{"--uts", "sh", "-c", `hostname localhost && exec "$@"`, "sh"}
		if os.Geteuid() != 0 {
			unshare = append([]string{"--map-current-user", "--keep-caps"}, unshare...)
		}
		cmd := exec.Command("unshare", append(unshare, args...)...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "SLURM_CONF=" + in("slurm.conf")}
		return cmd
	}
	startDaemon(t, dir, listensOn(controllerPort), command(controller, "-D"))
	startDaemon(t, dir, func() bool {
		state, _ := command("sinfo", "--noheader", "--format=%t").Output()
		return strings.TrimSpace(string(state)) == "idle"
	}, command(node, "-D", "-N", "node"))
	t.Cleanup(func() { _ = command("scancel", "--user", account.Username).Run() })
	return in("slurm.conf")
}
