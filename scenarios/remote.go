package scenarios

import (
	"regexp"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/target/kind"
)

// SSH says how targets ssh and slurm reach their host.
type SSH struct {
	// Anything that your ssh takes, such as user@name or an alias. With target slurm, the login host; without one, jobs are submitted here.
	Host string `yaml:"host,omitempty"`
	// The host's folder for bench, weights and runs, which a cluster's nodes must share; by default under ~/.cache.
	Dir string `yaml:"dir,omitempty"`
	// More arguments for ssh, such as [-p, "2222"].
	Options []string `yaml:"options,omitempty"`
	// How long the host goes on without word from bench, before it frees its GPUs; by default 5m.
	Lease time.Duration `yaml:"lease,omitempty"`
	// Lends this machine's Hub token and S3 keys to the host.
	ForwardCredentials bool `yaml:"forward_credentials,omitempty"`
	// A Linux build of bench for the host's processor, when this one is not.
	Binary string `yaml:"binary,omitempty"`
}

// Slurm holds the settings of target slurm's jobs.
type Slurm struct {
	// By default the cluster's.
	Partition string `yaml:"partition,omitempty"`
	// The account to charge.
	Account string `yaml:"account,omitempty"`
	// The time limit, such as 2h or 02:00:00; by default the partition's.
	Time string `yaml:"time,omitempty"`
	// Such as gpu:a100:2; by default gpu and the count in deploy.gpus.
	Gres string `yaml:"gres,omitempty"`
	// More arguments for sbatch, such as --mem=64G.
	Options []string `yaml:"options,omitempty"`
}

// ownSbatchOptions would break the job's tie to its run, or put a variable into a command line.
var ownSbatchOptions = regexp.MustCompile(`^(--(job-name|wrap|array|requeue|wait|export=.*=.*|clusters?|test-only)(=|$)|-[JaWM])`)

func (c checker) remote() {
	ssh, slurm := c.Deploy.SSH, c.Deploy.Slurm
	target := kind.Of(c.Deploy.Target)
	c.require(ssh.Host != "" || !target.Uses("deploy.ssh") || target.Uses("deploy.slurm"),
		"deploy.ssh.host", "is required with target ssh: whatever you would give to ssh, such as user@name")
	c.require(!strings.HasPrefix(ssh.Host, "-") && !strings.ContainsAny(ssh.Host, " \t\r\n"), "deploy.ssh.host", "must be one word, such as user@name; ssh's flags go into deploy.ssh.options")
	c.require(len(ssh.Options) == 0 || strings.HasPrefix(ssh.Options[0], "-"), "deploy.ssh.options", `must be flags, one word to an item, as in [-p, "2222"]`)
	c.require(!strings.Contains(strings.ToLower(strings.Join(ssh.Options, " ")), "setenv"), "deploy.ssh.options", "would put a variable into a command line; give it in deploy.env")
	c.require(ssh.Lease == 0 || ssh.Lease >= 5*time.Second && ssh.Lease <= 7*24*time.Hour, "deploy.ssh.lease", "must be from 5s to 168h, not %v", ssh.Lease)
	if ssh.Binary != "" {
		c.exists("deploy.ssh.binary", ssh.Binary)
	}
	for path, value := range map[string]string{"ssh.dir": ssh.Dir, "slurm.partition": slurm.Partition, "slurm.account": slurm.Account, "slurm.time": slurm.Time, "slurm.gres": slurm.Gres} {
		c.oneLine("deploy."+path, value)
	}
	c.require(len(slurm.Options) == 0 || strings.HasPrefix(slurm.Options[0], "-"), "deploy.slurm.options", "must be flags, one word to an item, as in [--mem=64G]")
	for i, option := range slurm.Options {
		name, _, _ := strings.Cut(option, "=")
		setsVariable := i > 0 && slurm.Options[i-1] == "--export" && name != option
		c.require(!ownSbatchOptions.MatchString(option) && !setsVariable, item("deploy.slurm.options", i),
			"cannot be given: bench names and follows one job for each run, and variables belong in deploy.env")
	}
}
