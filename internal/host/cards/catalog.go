package cards

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/servebench/servebench/gpu"
)

const gib = 1 << 30

var (
	catalogLock sync.RWMutex
	catalog     = gpu.Catalog()
)

// Catalog returns the built-in cards and the user's own. The caller may change the slice.
func Catalog() []gpu.Card {
	catalogLock.RLock()
	defer catalogLock.RUnlock()
	return slices.Clone(catalog)
}

// Lookup finds a card of the Catalog by its Name or its NVMLName, ignoring case.
func Lookup(name string) (gpu.Card, bool) {
	for _, card := range Catalog() {
		if strings.EqualFold(name, card.Name) || strings.EqualFold(name, card.NVMLName) {
			return card, true
		}
	}
	return gpu.Card{}, false
}

// Names lists the Catalog.
func Names() (names []string) {
	for _, card := range Catalog() {
		names = append(names, card.Name)
	}
	return names
}

// Register adds cards to the catalog. A card whose Name is known changes that
// entry, and its zero fields keep their values. A new card needs Name, NVMLName
// and MemoryBytes. After an error the catalog is as it was.
func Register(cards ...gpu.Card) error {
	catalogLock.Lock()
	defer catalogLock.Unlock()
	changed := slices.Clone(catalog)
	for _, card := range cards {
		card.Name = strings.ToLower(card.Name)
		if i := slices.IndexFunc(changed, func(known gpu.Card) bool { return known.Name == card.Name }); i >= 0 {
			card = over(card, changed[i])
			changed[i] = card
		} else {
			changed = append(changed, card)
		}
		if err := check(card); err != nil {
			return fmt.Errorf("GPU %q %w", card.Name, err)
		}
	}
	catalog = changed
	return nil
}

// over fills the card's zero fields from base.
func over(c, base gpu.Card) gpu.Card {
	return gpu.Card{
		Name:                 base.Name,
		NVMLName:             cmp.Or(c.NVMLName, base.NVMLName),
		MemoryBytes:          cmp.Or(c.MemoryBytes, base.MemoryBytes),
		BandwidthGBPerSecond: cmp.Or(c.BandwidthGBPerSecond, base.BandwidthGBPerSecond),
		BF16TFLOPS:           cmp.Or(c.BF16TFLOPS, base.BF16TFLOPS),
		FP8TFLOPS:            cmp.Or(c.FP8TFLOPS, base.FP8TFLOPS),
		INT8TOPS:             cmp.Or(c.INT8TOPS, base.INT8TOPS),
		Watts:                cmp.Or(c.Watts, base.Watts),
		Capability:           cmp.Or(c.Capability, base.Capability),
		HourlyPrice:          cmp.Or(c.HourlyPrice, base.HourlyPrice),
	}
}

var (
	// A name becomes part of folder names and Kubernetes labels.
	validName       = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,30}[a-z0-9])?$`)
	validNVMLName   = regexp.MustCompile(`^[[:alnum:]][[:print:]]{0,62}$`)
	validCapability = regexp.MustCompile(`^(\d{1,2}\.\d|gfx[0-9a-f]{3,4})?$`)
)

func check(c gpu.Card) error {
	switch {
	case !validName.MatchString(c.Name):
		return errors.New("needs a name of up to 32 letters, digits and inner hyphens")
	case !validNVMLName.MatchString(c.NVMLName):
		return errors.New("needs the name that its driver reports, in up to 63 characters: see `nvidia-smi -L`")
	case c.MemoryBytes < gib || c.MemoryBytes > 4096*gib:
		return errors.New("needs the size of its memory, from 1 to 4096 GiB")
	case !validCapability.MatchString(c.Capability):
		return fmt.Errorf("has the capability %q: write one such as 8.9 or gfx942", c.Capability)
	}
	for _, number := range []float64{c.BandwidthGBPerSecond, c.BF16TFLOPS, c.FP8TFLOPS, c.INT8TOPS, c.Watts, c.HourlyPrice} {
		if number < 0 || math.IsNaN(number) || math.IsInf(number, 0) {
			return fmt.Errorf("has a rate, power or price of %v: give a positive number", number)
		}
	}
	return nil
}
