package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/report"
)

// addCapacityFlags adds --price, --wanted-rate, --headroom and --spares. priced says what a price may be for.
func addCapacityFlags(flags *pflag.FlagSet, options *report.Options, priced string) {
	options.HourlyPrices, options.Headroom, options.Spares = map[string]float64{}, new(report.DefaultHeadroom), new(report.DefaultSpares)
	flags.Var(&parsedValue{kind: "name=price", parse: func(text string) (err error) {
		name, price, found := strings.Cut(text, "=")
		if !found {
			return errors.New("write it as a100=1.8")
		}
		options.HourlyPrices[strings.TrimSpace(name)], err = parsePositive(price)
		return err
	}}, "price", "hourly price of "+priced+"; repeatable")
	flags.Var(&parsedValue{kind: "number", parse: func(text string) (err error) {
		options.WantedRate, err = parsePositive(text)
		return err
	}}, "wanted-rate", "plan the replicas, GPUs and monthly cost for this many requests per second")
	headroom := newShare(options.Headroom)
	flags.Var(&parsedValue{kind: headroom.Type(), text: headroom.String(), parse: func(text string) error {
		err := headroom.Set(text)
		if err == nil && (*options.Headroom < 0 || *options.Headroom >= 1) {
			return errors.New("it must be at least 0 and under 100%")
		}
		return err
	}}, "headroom", "share of each replica's throughput that the plan leaves unused")
	flags.Var(&parsedValue{kind: "count", text: strconv.Itoa(report.DefaultSpares), parse: func(text string) (err error) {
		if *options.Spares, err = parseNumber[int](text); err == nil && (*options.Spares < 0 || *options.Spares > 1e6) {
			return errors.New("it must be from 0 to a million")
		}
		return err
	}}, "spares", "replicas that the plan adds, to stand in for failed ones")
}

// checkCapacityFlags refuses the terms of a plan that was not asked for.
func checkCapacityFlags(flags *pflag.FlagSet) error {
	for _, name := range []string{"headroom", "spares"} {
		if flags.Changed(name) && !flags.Changed("wanted-rate") {
			return failure.Input("--%s shapes a capacity plan; give --wanted-rate too", name)
		}
	}
	return nil
}
