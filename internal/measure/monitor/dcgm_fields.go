package monitor

import "github.com/servebench/servebench/results"

const dcgmField = "DCGM_FI_DEV_"

// dcgmFields gives the largest value that can be a measurement, and the divisor that leads to a reading's unit. Of
// each pair, the first is the name since 4.9.0. Where a page has both, the older and finer one wins.
var dcgmFields = []struct {
	name          string
	most, divisor float64
	set           func(*results.GPUReading, float64)
}{
	{"GPU_UTIL_RATIO", 1, 1, setUtilization},
	{"GPU_UTIL", 100, 100, setUtilization},
	{"MEMORY_UTIL_RATIO", 1, 1, setMemoryActivity},
	{"MEM_COPY_UTIL", 100, 100, setMemoryActivity},
	{"FB_USED_BYTES", 1e14, 1, setMemory},
	{"FB_USED", 1e8, 1.0 / (1 << 20), setMemory},
	{"BOARD_POWER_WATTS", 1e5, 1, setPower},
	{"POWER_USAGE", 1e5, 1, setPower},
	{"GPU_ENERGY_JOULES_TOTAL", maxCount / 1000, 1, setEnergy},
	{"TOTAL_ENERGY_CONSUMPTION", maxCount, 1000, setEnergy},
	{"SM_CLOCK_HERTZ", 1e11, 1e6, setSMClock},
	{"SM_CLOCK", 1e5, 1, setSMClock},
	{"MEMORY_CLOCK_HERTZ", 1e11, 1e6, setMemoryClock},
	{"MEM_CLOCK", 1e5, 1, setMemoryClock},
	{"GPU_TEMP_CELSIUS", 1000, 1, setCelsius},
	{"GPU_TEMP", 1000, 1, setCelsius},
	{"CLOCKS_EVENT_REASONS", 1 << 30, 1, setClockEvents},
	{"CLOCK_THROTTLE_REASONS", 1 << 30, 1, setClockEvents},
}

func setUtilization(r *results.GPUReading, v float64)    { r.Utilization = &v }
func setMemoryActivity(r *results.GPUReading, v float64) { r.MemoryActivity = &v }
func setMemory(r *results.GPUReading, v float64)         { r.MemoryBytes = &v }
func setPower(r *results.GPUReading, v float64)          { r.PowerWatts = &v }
func setEnergy(r *results.GPUReading, v float64)         { r.EnergyJoules = &v }
func setSMClock(r *results.GPUReading, v float64)        { r.SMClockMHz = &v }
func setMemoryClock(r *results.GPUReading, v float64)    { r.MemoryClockMHz = &v }
func setCelsius(r *results.GPUReading, v float64)        { r.Celsius = &v }
func setClockEvents(r *results.GPUReading, mask float64) { r.ClockEvents = new(uint64(mask)) }

// isBlank knows DCGM's 32-bit marks for a missing value, which would pass for hertz, bytes or joules.
func isBlank(value float64) bool { return value >= 0x7ffffff0 && value <= 0x7ffffff3 }
