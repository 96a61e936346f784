package telemetry

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const visibleVariable = "CUDA_VISIBLE_DEVICES"

// visible applies CUDA's rules: an entry is a number or the start of a UUID, and the list ends at the first
// entry that names no card.
func visible(all []Device, list string, busOrder bool) ([]Device, error) {
	var chosen []Device
	refuse := func(err error) error { return fmt.Errorf("%s=%q %w", visibleVariable, list, err) }
	mixed := slices.ContainsFunc(all, func(d Device) bool { return d.Name != all[0].Name })
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		if strings.HasPrefix(entry, "MIG-") {
			return nil, refuse(ErrSlice)
		}
		index, err := strconv.Atoi(entry)
		numbered := err == nil
		matches := slices.DeleteFunc(slices.Clone(all), func(d Device) bool {
			if numbered {
				return d.Index != index
			}
			return !strings.HasPrefix(entry, "GPU-") || !strings.HasPrefix(d.UUID, entry)
		})
		if len(matches) != 1 {
			break
		}
		// CUDA numbers the fastest card first, and NVML goes by the bus. A guess could take another user's card.
		if numbered && mixed && !busOrder {
			return nil, refuse(errors.New("is ambiguous among GPUs of several kinds; give UUIDs, or set CUDA_DEVICE_ORDER=PCI_BUS_ID to use nvidia-smi's numbers"))
		}
		if slices.ContainsFunc(chosen, func(d Device) bool { return d.UUID == matches[0].UUID }) {
			return nil, refuse(errors.New("names a GPU twice"))
		}
		chosen = append(chosen, matches[0])
	}
	if len(chosen) == 0 {
		return nil, refuse(fmt.Errorf("hides every GPU of the %d here", len(all)))
	}
	return chosen, nil
}
