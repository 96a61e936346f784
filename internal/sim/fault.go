package sim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/failure"
)

// FaultKind is a way for a request to go wrong.
type FaultKind string

// The kinds of fault, as ParseFault spells them.
const (
	FaultError       FaultKind = "error"        // HTTP 500
	FaultRateLimit   FaultKind = "429"          // HTTP 429
	FaultHang        FaultKind = "hang"         // nothing, until the client leaves
	FaultStall       FaultKind = "stall"        // the headers, then nothing
	FaultReset       FaultKind = "reset"        // half the reply, then a broken connection
	FaultStreamError FaultKind = "stream-error" // half the reply, then an error object, with HTTP 200
	FaultEarlyEnd    FaultKind = "early-end"    // half the reply, then a clean end with no finish reason
	FaultShort       FaultKind = "short"        // a proper reply of half the length, despite ignore_eos
	FaultSlow        FaultKind = "slow"         // a proper reply that starts late
)

var faultKinds = []FaultKind{
	FaultError, FaultRateLimit, FaultHang, FaultStall, FaultReset, FaultStreamError, FaultEarlyEnd, FaultShort, FaultSlow,
}

const defaultSlowDelay = time.Second

// Fault makes some generation requests go wrong. Each field that is set narrows
// the requests that it picks; with none, it picks them all.
type Fault struct {
	Kind FaultKind
	// After spares that many requests; First and Every count from there.
	After, First, Every int64
	// Share is a seeded probability.
	Share float64
	// Delay is how late FaultSlow starts; one second if zero.
	Delay time.Duration
}

// ParseFault reads KIND[=SHARE][:KEY=VALUE,...], where a key is first, every,
// after or delay: "error=0.05", "hang:first=8", "slow:first=4,delay=2s".
func ParseFault(text string) (Fault, error) {
	fault, err := parseFault(text)
	if err != nil {
		return Fault{}, failure.Input("fault %q: %w", text, err)
	}
	return fault, nil
}

func parseFault(text string) (Fault, error) {
	head, options, hasOptions := strings.Cut(text, ":")
	kind, share, hasShare := strings.Cut(head, "=")
	fault := Fault{Kind: FaultKind(kind)}
	if hasShare {
		var err error
		if fault.Share, err = strconv.ParseFloat(share, 64); err != nil || fault.Share == 0 {
			return fault, errShare
		}
	}
	if hasOptions {
		for option := range strings.SplitSeq(options, ",") {
			if err := fault.set(option); err != nil {
				return fault, err
			}
		}
	}
	return fault, fault.check()
}

var errShare = errors.New("the share must be above 0 and at most 1, as in error=0.05")

func (f *Fault) set(option string) error {
	key, value, _ := strings.Cut(option, "=")
	var err error
	if key == "delay" {
		if f.Delay, err = time.ParseDuration(value); err != nil || f.Delay <= 0 {
			return errors.New("delay needs a positive duration, as in delay=2s")
		}
		return nil
	}
	count, ok := map[string]*int64{"after": &f.After, "first": &f.First, "every": &f.Every}[key]
	if !ok {
		return fmt.Errorf("unknown option %q: use first, every, after or delay", key)
	}
	if *count, err = strconv.ParseInt(value, 10, 64); err != nil || *count < 1 {
		return fmt.Errorf("%s needs a positive whole number, as in %[1]s=8", key)
	}
	return nil
}

func (f Fault) check() error {
	switch {
	case !slices.Contains(faultKinds, f.Kind):
		return fmt.Errorf("unknown kind: use one of %s", faultKinds)
	case !(f.Share >= 0 && f.Share <= 1):
		return errShare
	case min(f.After, f.First, f.Every, int64(f.Delay)) < 0:
		return errors.New("first, every, after and delay must not be negative")
	case f.Delay > 0 && f.Kind != FaultSlow:
		return errors.New("only slow takes a delay, as in slow:first=4,delay=2s")
	}
	return nil
}

// picks reports whether the fault strikes the request with that number, counted from 1.
func (f Fault) picks(number int64, random *rand.Rand) bool {
	number -= f.After
	return number > 0 &&
		(f.First == 0 || number <= f.First) &&
		(f.Every == 0 || number%f.Every == 0) &&
		(f.Share == 0 || random.Float64() < f.Share)
}

// pickFault returns the zero Fault for a request that is spared.
func pickFault(faults []Fault, number int64, random *rand.Rand) Fault {
	for _, fault := range faults {
		if fault.picks(number, random) {
			return fault
		}
	}
	return Fault{}
}

// breaksOff reports whether the reply stops without a proper end.
func (k FaultKind) breaksOff() bool {
	return k == FaultReset || k == FaultStreamError || k == FaultEarlyEnd
}
