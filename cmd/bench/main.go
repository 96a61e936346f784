// Command bench benchmarks LLM serving, from checkpoint to verdict. This package
// turns flags into scenarios and prints; it computes nothing.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/host/version"
	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/secret"
)

func main() {
	// The collector counts each stream's stack in the garbage that it allows.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A later signal ends the process at once. One that follows immediately is the same request: timeout(1) sends
	// its signal to the process and then to the group.
	context.AfterFunc(ctx, func() { time.AfterFunc(250*time.Millisecond, stop) })
	// A closed pipe must not kill a run before its record and teardown.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	// Whatever cobra refuses before a command runs is bad usage.
	started := false
	prepare(root, func() error {
		started = true
		return cards.Load()
	})
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = failure.Input("%s (see %s --help)", strings.Join(strings.Fields(err.Error()), " "), cmd.CommandPath())
	}
	code := exitCode(err)
	if code == exitInterrupted {
		fmt.Fprintln(stderr, "bench: interrupted")
	} else if err != nil && !readerLeft(err) {
		fmt.Fprintln(stderr, "bench: "+console.Plain(messageOf(err, args)))
	}
	return code
}

// messageOf hides the command line's secrets, since a usage error quotes the word that it refuses.
func messageOf(err error, args []string) string {
	var given secret.Finder
	public := strings.Join(given.CommandLine(args), " ")
	// A placeholder key such as ollama may be part of any name in the message.
	return secret.NewSet(secret.OwnKeys()...).SparingWords().Hide(secret.NewSet(given.Found...).Sparing(public).Hide(err.Error()))
}

// readerLeft tells the end of a pipe, as in `bench list | head`, which needs no message.
func readerLeft(err error) bool {
	write, ok := errors.AsType[*os.PathError](err)
	return ok && write.Path == os.Stdout.Name() && errors.Is(write, syscall.EPIPE) && write.Error() == err.Error()
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "bench",
		Short: "Benchmark LLM serving, from checkpoint to verdict",
		Long: `How many requests a second does this model serve within my latency limit?

Exit codes: 0 passed, 1 the model failed, 2 bad usage or input, 3 could not measure,
4 the gate is inconclusive, 5 it has no baseline yet, 130 interrupted.`,
		Example: `  bench run demo
  bench sweep --url http://127.0.0.1:8000`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addGroup(root, "Measure", newPredictCommand(), newInitCommand(), newPlanCommand(), newRenderCommand(), newRunCommand(), newStressCommand(), newSweepCommand(), newTuneCommand())
	addGroup(root, "Judge", newGateCommand(), newHistoryCommand(), newScoreCommand(), newRateCommand())
	addGroup(root, "Stored runs", newListCommand(), newShowCommand(), newReportCommand(), newImportCommand(), newExportCommand(), newPushCommand(), newTagCommand())
	addGroup(root, "Models and deployments", newQuantizeCommand(), newCacheCommand(), newTeardownCommand(), newDeactivateCommand())
	root.AddCommand(newSimCommand(), newGPUCommand(), newVersionCommand(), newRunnerCommand())
	completeHelp(root)
	addCompletions(root)
	return root
}
