package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/sim"
)

type simFlags struct {
	host       string
	port       uint16
	size, card string
	faults     []string
	config     sim.Config
}

func newSimCommand() *cobra.Command {
	var options simFlags
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Serve a simulated model, with no GPU",
		Long: `Serve a simulated model over vLLM's API until interrupted, and print its URL.

Timings come from a cost model of the GPU, or are fixed with --ttft and --itl.
Nothing measured against this server is a measurement of real hardware.`,
		Example: `  bench sim --gpu a6000 --model-size 24B --quantize fp8
  bench sim --port 0 --ttft 200ms --itl 20ms --jitter 0.1
  bench sim --fault error=0.05 --fault hang:first=8`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := options.resolve(cmd.Flags().Changed("model-size"))
			if err != nil {
				return err
			}
			return serveSim(cmd, config, net.JoinHostPort(options.host, strconv.Itoa(int(options.port))))
		},
	}
	flags, config := cmd.Flags(), &options.config
	flags.StringVar(&options.host, "host", "127.0.0.1", "address to listen on")
	flags.Uint16Var(&options.port, "port", 8000, "port to listen on; 0 picks a free one")
	flags.StringVar(&config.Model, "model", "simulated", "model name to serve; a size in the name, such as 8B, is the default for --model-size")
	flags.StringVar(&options.size, "model-size", "24B", "number of parameters, such as 135M or 70B")
	flags.StringVar(&config.Quantization, "quantize", "fp8", "format of the weights: none, fp8, fp8-block, int8, int4 or a GGUF type")
	flags.StringVar(&options.card, "gpu", "a100", "GPU to simulate: "+strings.Join(cards.Names(), ", "))
	flags.IntVar(&config.CardCount, "gpu-count", 1, "number of GPUs that share the model")
	flags.Var(newDuration(&config.TTFT), "ttft", "fixed time to first token, instead of the GPU's")
	flags.Var(newDuration(&config.ITL), "itl", "fixed time between tokens, instead of the GPU's")
	flags.Float64Var(&config.Jitter, "jitter", 0, "relative standard deviation of latencies, such as 0.1")
	flags.Int64Var(&config.Seed, "seed", 0, "random seed for jitter, reply lengths and faults")
	flags.IntVar(&config.MaxSequences, "max-sequences", 0, "maximum sequences running at once (default: as many as the KV cache holds)")
	flags.IntVar(&config.MaxModelLen, "max-model-len", 0, "context length in tokens (default: 32768, or what the KV cache holds)")
	flags.IntVar(&config.KVTokens, "kv-tokens", 0, "shrink the KV cache to this many tokens")
	flags.BoolVar(&config.PrefixCache, "prefix-cache", false, "turn on the prefix cache, which skips prefill for a prefix seen before")
	flags.Float64Var(&config.PowerLimit, "power-limit", 0, "power cap of each GPU in watts, above which it throttles (default: its rated power)")
	flags.Float64Var(&config.Cooling, "cooling", 0, "cooling of each GPU in watts; once hot, it throttles to this (default: it never overheats)")
	flags.Var(newDuration(&config.ColdStart), "cold-start", "answer nothing until this long after the first request")
	flags.StringVar(&config.APIKey, "api-key", "", "bearer token that clients must send")
	flags.StringArrayVar(&options.faults, "fault", nil,
		"inject a fault, as KIND[=FRACTION][:first=N,every=N,after=N,delay=D], where KIND is error, 429, hang, stall, reset, stream-error, early-end, short or slow; repeatable")
	groupFlags(cmd, "host port model model-size quantize gpu gpu-count",
		flagGroup{"Timing", "ttft itl jitter seed"},
		flagGroup{"Engine", "max-sequences max-model-len kv-tokens prefix-cache api-key"},
		flagGroup{"Faults and throttling", "fault cold-start power-limit cooling"},
	)
	return cmd
}

func (f simFlags) resolve(sizeGiven bool) (sim.Config, error) {
	config := f.config
	if f.host == "" {
		return config, failure.Input("--host is empty: use 127.0.0.1, or 0.0.0.0 for every interface")
	}
	var known bool
	if config.Card, known = cards.Lookup(f.card); !known {
		return config, failure.Input("unknown --gpu %q: use one of %s", f.card, strings.Join(cards.Names(), ", "))
	}
	var err error
	if config.Parameters, known = sim.SizeFromName(config.Model); sizeGiven || !known {
		if config.Parameters, err = sim.ParseSize(f.size); err != nil {
			return config, fmt.Errorf("--model-size: %w", err)
		}
	}
	for _, text := range f.faults {
		fault, err := sim.ParseFault(text)
		if err != nil {
			return config, err
		}
		config.Faults = append(config.Faults, fault)
	}
	return config, nil
}

func serveSim(cmd *cobra.Command, config sim.Config, address string) error {
	simulator, err := sim.New(config)
	if err != nil {
		return err
	}
	defer simulator.Close()
	ctx := cmd.Context()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return failure.Input("cannot listen on %q (%w): change --host or --port; --port 0 picks a free one", address, err)
	}
	server := &http.Server{Handler: simulator, ReadHeaderTimeout: time.Minute}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()

	fmt.Fprintf(cmd.ErrOrStderr(), "This server is simulated (%s): it runs no model and measures no hardware. Ctrl-C stops it.\n", simulator.Hardware())
	fmt.Fprintf(cmd.OutOrStdout(), "http://%s\n", listener.Addr())
	if err := server.Serve(listener); ctx.Err() == nil {
		return fmt.Errorf("the simulator stopped serving: %w", err)
	}
	return nil
}
