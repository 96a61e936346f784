package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/servebench/servebench/internal/dev/testbed"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"bench": main, "test-server": testServer})
}

func TestScripts(t *testing.T) {
	runScripts(t, "testdata", func(env *testscript.Env) {
		env.Setenv("HOME", env.WorkDir)
		// No script may reach the real Hub by mistake.
		env.Setenv("HF_HUB_OFFLINE", "1")
		released, _ := filepath.Abs("../../results/testdata")
		env.Setenv("RELEASED", released)
	})
}

func TestRealServer(t *testing.T) {
	testbed.LlamaServer(t)
	runScripts(t, "testdata/real", func(env *testscript.Env) {
		// The user's caches and way to the Hub.
		for _, variable := range os.Environ() {
			if name, value, _ := strings.Cut(variable, "="); name != "PATH" && name != "PWD" && name != "WORK" {
				env.Setenv(name, value)
			}
		}
	})
}

type scriptCommand = func(*testscript.TestScript, bool, []string)

func runScripts(t *testing.T, dir string, setup func(*testscript.Env), more ...map[string]scriptCommand) {
	t.Helper()
	commands := map[string]scriptCommand{
		"exits": exitsCommand, "verdict": verdictCommand, "start": startCommand, "await": awaitCommand, "signal": signalCommand, "ended": endedCommand,
		"golden": goldenCommand, "gone": goneCommand, "json": jsonCommand, "nowhere": nowhereCommand, "distinct": distinctCommand,
		"sim": simCommand, "grader": graderCommand, "gateway": gatewayCommand, "echoer": echoerCommand, "fakehub": fakeHubCommand, "hubdataset": hubDatasetCommand, "deadurl": deadURLCommand, "tinymodel": tinyModelCommand,
	}
	for _, added := range more {
		maps.Copy(commands, added)
	}
	testscript.Run(t, testscript.Params{
		Dir: dir, RequireExplicitExec: true, Cmds: commands,
		Setup: func(env *testscript.Env) error {
			setup(env)
			env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			// The race detector otherwise sleeps for a second in every process.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[backgroundKey{}], env.Values[environmentKey{}] = map[string]*background{}, slices.Clone(env.Vars)
			return nil
		},
	})
}
