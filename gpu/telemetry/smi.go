package telemetry

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// smiTimeout allows for cards without persistence mode, which take seconds each to wake.
const smiTimeout = 30 * time.Second

func smiDevices() ([]Device, error) {
	cards, err := querySMI("gpu", "index", "uuid", "name", "memory.total", "memory.used", "driver_version")
	if err != nil {
		return nil, err
	}
	// Cards that do not list their processes are still cards.
	processes, _ := querySMI("compute-apps", "gpu_uuid", "pid")
	// Old drivers know no MIG.
	modes, _ := querySMI("gpu", "uuid", "mig.mode.current")
	var devices []Device
	for _, card := range cards {
		index, err := strconv.Atoi(card[0])
		if err != nil {
			return nil, fmt.Errorf("nvidia-smi gave %q for a GPU's number", card[0])
		}
		device := Device{
			Index: index, UUID: card[1], Name: card[2], MemoryBytes: mebibytes(card[3]), UsedBytes: mebibytes(card[4]),
			Processes: []int{}, Driver: card[5],
			MIG: slices.ContainsFunc(modes, func(mode []string) bool { return mode[0] == card[1] && mode[1] == "Enabled" }),
		}
		for _, process := range processes {
			if pid, err := strconv.Atoi(process[1]); err == nil && process[0] == device.UUID {
				device.Processes = append(device.Processes, pid)
			}
		}
		devices = append(devices, device)
	}
	return devices, nil
}

// mebibytes gives 0 for "[N/A]".
func mebibytes(text string) int64 {
	count, _ := strconv.ParseInt(text, 10, 32)
	return count << 20
}

func querySMI(subject string, fields ...string) ([][]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), smiTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "nvidia-smi", "--query-"+subject+"="+strings.Join(fields, ","), "--format=csv,noheader,nounits")
	var complaint bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &complaint, time.Second
	out, err := cmd.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("nvidia-smi is not on PATH")
	case ctx.Err() != nil:
		return nil, fmt.Errorf("nvidia-smi did not answer in %v", smiTimeout)
	case err != nil:
		said, _, _ := strings.Cut(strings.TrimSpace(string(out)+complaint.String()), "\n")
		return nil, fmt.Errorf("nvidia-smi failed (%w): %.200s", err, said)
	}
	reader := csv.NewReader(bytes.NewReader(out))
	reader.TrimLeadingSpace, reader.FieldsPerRecord = true, len(fields)
	rows, err := reader.ReadAll()
	if err != nil {
		return nil, fmt.Errorf("nvidia-smi's list is unreadable: %w", err)
	}
	return rows, nil
}
