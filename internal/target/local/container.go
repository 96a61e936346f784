package local

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/secret"
)

const (
	removalTimeout = 30 * time.Second
	maxLinkHops    = 8
)

// runOptions are the launcher's words after run.
type runOptions []string

// value returns the last value of an option with any of the names.
func (o runOptions) value(names ...string) (value string, given bool) {
	written, value := engine.LastFlag(o, func(name string) bool { return slices.Contains(names, name) })
	return value, written != ""
}

func (o runOptions) has(names ...string) bool {
	_, given := o.value(names...)
	return given
}

func (o runOptions) hostNetwork() bool {
	network, _ := o.value("--network", "--net")
	return network == "host"
}

// planContainer adds to a container's launcher what it needs and does not have.
func planContainer(kind engine.Engine, spec engine.Spec, port string) (commandLine, error) {
	client, run := engine.RunWord(spec.Launcher)
	options := runOptions(spec.Launcher[run+1:])
	if len(options) == 0 && len(kind.Program) > 0 {
		return commandLine{}, failure.Input("deploy.launcher names no image: write [%s, run, IMAGE]", client)
	}
	if options.has("-d", "--detach", "-t", "--tty", "-it", "-ti", "-itd", "-dit") {
		return commandLine{}, failure.Input("remove -d and -t from deploy.launcher: the container must stay in the foreground, with no terminal, so that it can be stopped")
	}
	at := engine.Address{Host: engine.EveryInterface, Port: port}
	if options.hostNetwork() {
		at.Host = loopback
	}
	if len(options) > 0 && strings.Contains(options[len(options)-1], "lmsysorg/sglang") { // its images have no entry point
		spec.Launcher = slices.Concat(spec.Launcher, kind.Program)
	}
	// Relative links lead elsewhere from a folder that is itself reached by a link.
	if folder, err := filepath.EvalSymlinks(spec.ModelPath); err == nil && isFolder(spec.ModelPath) {
		spec.ModelPath = folder
	}
	call, err := engine.Invoke(spec, at)
	if err != nil {
		return commandLine{}, err
	}
	before := call.Args[:run]
	options = runOptions(call.Args[run+1 : len(spec.Launcher)])
	options.quoteDevices()
	mounts, err := options.mounts(spec.ModelPath)
	added := slices.Concat(options.basics(port), options.cards(client, spec), mounts, passVariables(call.Env, filepath.Base(before[0]) == client))

	planned := commandLine{engine: kind}
	if !options.has("--name") { // a name of the user's could be that of a container which is not ours
		name := "servebench-" + port
		if port != engine.PortPlaceholder {
			name += fmt.Sprint("-", os.Getpid())
		}
		added = append(added, "--name", name)
		planned.remove = slices.Concat(before, []string{"rm", "--force", name})
	}
	planned.Invocation = engine.Invocation{Args: slices.Concat(before, []string{"run"}, added, call.Args[run+1:]), Env: call.Env}
	return planned, err
}

func (o runOptions) basics(port string) []string {
	var added []string
	for _, option := range []string{"--rm", "--init"} { // without an init, a loading server ignores SIGTERM
		if !o.has(option) {
			added = append(added, option)
		}
	}
	if !o.has("--ipc", "--shm-size") { // the default of 64 MB is too little for an engine's workers
		added = append(added, "--shm-size", "16g")
	}
	published := slices.ContainsFunc(o, func(word string) bool { return strings.Contains(word, port+":") })
	if !published && !o.hostNetwork() {
		added = append(added, "--publish", loopback+":"+port+":"+port)
	}
	return added
}

// quoteDevices keeps docker, which reads --gpus as CSV, from splitting a list of cards.
func (o runOptions) quoteDevices() {
	for i, word := range o {
		value, attached := strings.CutPrefix(word, "--gpus=")
		if (attached || i > 0 && o[i-1] == "--gpus") && strings.HasPrefix(value, "device=") && strings.Contains(value, ",GPU-") {
			o[i] = strings.TrimSuffix(word, value) + `"` + value + `"`
		}
	}
}

func (o runOptions) cards(client string, spec engine.Spec) []string {
	if !spec.NamesCards() || o.has("--gpus", "--device", "--runtime") {
		return nil
	}
	devices := spec.Devices
	if len(devices) == 0 {
		devices = []string{engine.GPUsPlaceholder}
	}
	if client != "podman" {
		return []string{"--gpus", `"device=` + strings.Join(devices, ",") + `"`}
	}
	var added []string
	for _, device := range devices {
		added = append(added, "--device", "nvidia.com/gpu="+device)
	}
	return added
}

// mounts shows the model at its own path, read-only.
func (o runOptions) mounts(model string) ([]string, error) {
	var added []string
	for _, path := range modelPaths(cmp.Or(model, "{model}")) {
		if strings.Contains(path, ":") {
			return nil, failure.Input("a container cannot mount %q, which has a colon: rename it", path)
		}
		mounted := slices.ContainsFunc(o, func(word string) bool {
			return strings.Contains(word+":", ":"+path+":") || strings.Contains(word, ",") && strings.Contains(word+",", "="+path+",")
		})
		if !mounted {
			added = append(added, "--volume", path+":"+path+":ro")
		}
	}
	return added, nil
}

// modelPaths returns the model, and the folders that its links lead through. In the
// Hub's cache every file of a snapshot is a link into a folder of blobs beside it.
func modelPaths(model string) []string {
	paths := map[string]bool{model: true}
	entries, _ := os.ReadDir(model)
	for _, entry := range entries {
		file := filepath.Join(model, entry.Name())
		for range maxLinkHops {
			target, err := os.Readlink(file)
			if err != nil {
				break
			}
			if !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(file), target)
			}
			if file = target; isFolder(filepath.Dir(file)) {
				paths[filepath.Dir(file)] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(paths))
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// passVariables gives a secret by its name alone, which keeps it out of the process list. A wrapper such
// as sudo may not pass variables on, so unless the client is direct only a credential is given that way.
func passVariables(env map[string]string, direct bool) []string {
	var added []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !secret.Harmless(name, env[name]) && (direct || secret.IsCredential(name) || strings.Contains(env[name], "@")) {
			added = append(added, "--env", name)
		} else {
			added = append(added, "--env", name+"="+env[name])
		}
	}
	return added
}

// removeContainer ends a container whose client had to be killed. Mostly it is gone already, and the command fails.
func removeContainer(program string, args, env []string, dir string) {
	if len(args) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), removalTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, program, args[1:]...)
	command.Env, command.Dir = env, dir
	_ = command.Run()
}
