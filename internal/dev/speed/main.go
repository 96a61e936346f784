// Command speed is `make bench`: it measures the bench binary beside wrk and the peers
// on PATH, and prints each figure beside its target. docs/accuracy.md has the results.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/servebench/servebench/internal/host/machine"
)

// parts can each run alone. A new one is a file and a line here.
var parts = map[string]func(context.Context, *rig) error{
	"ceiling":  measureCeiling,
	"chat":     measureChat,
	"cpu":      measureCPU,
	"memory":   measureMemory,
	"quantize": measureQuantize,
	"rate":     measureRate,
	"start":    measureStart,
	"tick":     measureTick,
	"timing":   measureTiming,
	"tls":      measureTLS,
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Args[1:])
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "speed:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) > 0 && args[0] == serveCommand {
		return serve(ctx, args[1:])
	}
	if len(args) > 0 && args[0] == occupyCommand {
		return occupy(ctx)
	}
	r := &rig{sheet: sheet{out: os.Stdout}}
	flags := flag.NewFlagSet("speed [flags] [PART...]", flag.ExitOnError)
	flags.StringVar(&r.bench, "bench", "bin/bench", "the binary to measure")
	flags.StringVar(&r.tokenizer, "tokenizer", "HuggingFaceTB/SmolLM2-135M-Instruct", "Hub repo or folder with which the peers write prompts")
	wanted := flags.String("peers", "all", "the peers to run: all, none, or their names with commas between")
	before := flags.String("before", "", "an earlier build of bench, which the measured one must not fall behind")
	flags.DurationVar(&r.soak, "soak", 0, "watch one sweep of this length for leaks, in place of the parts")
	_ = flags.Parse(args) // exits on an error

	names := slices.Sorted(maps.Keys(parts))
	for _, name := range flags.Args() {
		if parts[name] == nil {
			return fmt.Errorf("there is no part %q; the parts are %s", name, strings.Join(names, ", "))
		}
	}
	if flags.NArg() > 0 {
		names = flags.Args()
	}
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark reads /proc, so it runs only on Linux")
	}
	host := machine.Describe()
	r.printf("%s, %d cores, %s", host.CPU, host.Cores, runtime.Version())
	if err := r.setUp(*before); err != nil {
		return err
	}
	defer os.RemoveAll(r.scratch)
	if r.soak > 0 {
		return cmp.Or(soak(ctx, r), r.verdict())
	}
	if err := r.findPeers(*wanted); err != nil {
		return err
	}
	for _, name := range names {
		if err := parts[name](ctx, r); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			r.fail(name, err)
		}
	}
	return r.verdict()
}
