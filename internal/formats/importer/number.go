package importer

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// maxNumber is past every time in nanoseconds, and small enough that sums of such numbers stay finite.
const maxNumber = 1e19

// number is a figure that a file may lack, or give as infinite or as NaN.
type number struct {
	value float64
	known bool
}

func (n *number) UnmarshalJSON(data []byte) error {
	text := strings.Trim(string(data), `"`)
	switch strings.ToLower(text) {
	case "", "null", "inf", "infinity", "nan":
		return nil
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !(value >= 0 && value <= maxNumber) {
		return fmt.Errorf("%.40s is not a time, a rate or a count", data)
	}
	*n = number{value, true}
	return nil
}

// times is the figure in another unit; nil if it is unknown.
func (n number) times(factor float64) *float64 {
	if !n.known {
		return nil
	}
	return new(n.value * factor)
}

// positive is for figures that their tool gives as 0 when it has not measured them.
func (n number) positive(factor float64) *float64 {
	if n.value == 0 {
		return nil
	}
	return n.times(factor)
}

// per is the mean of a total; nil if the total is unknown or 0.
func (n number) per(count int) *float64 { return number{n.value / float64(count), n.known}.positive(1) }

// shareOf is nil unless the figure is a part of a known whole.
func (n number) shareOf(whole number) *float64 {
	if !n.known || whole.value == 0 || n.value > whole.value {
		return nil
	}
	return new(n.value / whole.value)
}

// unixTime is the zero time if the number is unknown.
func unixTime(seconds number) time.Time {
	if !seconds.known {
		return time.Time{}
	}
	return time.UnixMicro(int64(min(seconds.value, 1e10) * 1e6))
}

func (n number) count() int { return int(min(n.value, 1e15)) }

func (n number) countOrNil() *int {
	if !n.known {
		return nil
	}
	return new(n.count())
}
