package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/gpu/telemetry"
	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/io/console"
)

// gpuListing is what --json prints.
type gpuListing struct {
	Devices   []listedDevice `json:"devices"`
	Telemetry bool           `json:"telemetry"`
	// Reason says why there is no card, or no telemetry.
	Reason  string       `json:"reason,omitempty"`
	Catalog []listedCard `json:"catalog"`
}

type listedDevice struct {
	telemetry.Device
	// Card is the name in the catalog.
	Card string `json:"card,omitempty"`
}

type listedCard struct {
	Name        string   `json:"name"`
	NVMLName    string   `json:"nvml_name"`
	MemoryBytes int64    `json:"memory_bytes"`
	Bandwidth   *float64 `json:"bandwidth_gb_per_second"`
	BF16TFLOPS  *float64 `json:"bf16_tflops"`
	FP8TFLOPS   *float64 `json:"fp8_tflops"`
	INT8TOPS    *float64 `json:"int8_tops"`
	Watts       *float64 `json:"watts"`
	Capability  string   `json:"capability"`
	HourlyPrice *float64 `json:"hourly_price"`
}

func newGPUCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "gpu",
		Short: "Show this machine's GPUs, and the GPUs that bench knows",
		Long:  "Show the NVIDIA GPUs that CUDA_VISIBLE_DEVICES allows, whether their telemetry can be read, and the GPUs that a scenario can name.",
		Example: `  bench gpu
  bench gpu --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cards.Load(); err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), listGPUs())
			}
			return listGPUs().print(cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON instead of the tables")
	return cmd
}

func listGPUs() gpuListing {
	listing := gpuListing{Devices: []listedDevice{}}
	devices, err := telemetry.Devices()
	for _, device := range devices {
		card, _ := cards.Lookup(device.Name)
		if device.MIG {
			card.Name = "" // a slice is no card of the catalog
		}
		listing.Devices = append(listing.Devices, listedDevice{device, card.Name})
		if err == nil {
			_, err = telemetry.Open(device.UUID)
		}
	}
	if listing.Telemetry = err == nil; err != nil {
		listing.Reason = err.Error()
	}
	given := func(value float64) *float64 {
		if value == 0 {
			return nil
		}
		return &value
	}
	for _, c := range cards.Catalog() {
		listing.Catalog = append(listing.Catalog, listedCard{
			c.Name, c.NVMLName, c.MemoryBytes, given(c.BandwidthGBPerSecond), given(c.BF16TFLOPS), given(c.FP8TFLOPS), given(c.INT8TOPS),
			given(c.Watts), c.Capability, given(c.HourlyPrice),
		})
	}
	return listing
}

func (l gpuListing) print(out io.Writer) error {
	number := func(value *float64) string {
		if value == nil {
			return "-"
		}
		return strconv.FormatFloat(*value, 'f', -1, 64)
	}
	var devices, catalog [][]string
	for _, d := range l.Devices {
		memory := "-"
		if d.MemoryBytes > 0 {
			memory = fmt.Sprintf("%d of %d", d.UsedBytes>>20, d.MemoryBytes>>20)
		}
		if d.MIG {
			d.Name += " in MIG mode"
		}
		devices = append(devices, []string{
			strconv.Itoa(d.Index), cmp.Or(d.Card, "-"), d.Name, memory, cmp.Or(strings.Trim(fmt.Sprint(d.Processes), "[]"), "-"), d.UUID,
		})
	}
	for _, c := range l.Catalog {
		catalog = append(catalog, []string{
			c.Name, c.NVMLName, fmt.Sprintf("%.4g", float64(c.MemoryBytes)/(1<<30)), number(c.Bandwidth), number(c.BF16TFLOPS), number(c.FP8TFLOPS),
			number(c.Watts), number(c.HourlyPrice),
		})
	}
	if err := console.Table(out, []string{"GPU", "Card", "Name", "MiB used", "Processes", "UUID"}, devices); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(out, "%s\n\nCatalog\n", console.Plain(l.status())); err != nil {
		return err
	}
	return console.Table(out, []string{"Card", "Name", "GiB", "GB/s", "bf16 TFLOPS", "fp8 TFLOPS", "W", "Price/h"}, catalog)
}

func (l gpuListing) status() string {
	switch {
	case len(l.Devices) == 0:
		return "No GPU to use here, so telemetry is off: " + l.Reason + "."
	case !l.Telemetry:
		return "Driver " + l.Devices[0].Driver + ". Telemetry is off: " + l.Reason + "."
	}
	return "Driver " + l.Devices[0].Driver + ". Telemetry is on."
}
