package sim

import (
	"cmp"
	"math"
	"time"

	"github.com/servebench/servebench/internal/predict/cost"
)

// These are invented: they give a card's readings a plausible shape, and nothing checks them.
const (
	// Shares of the card's rated power: when idle, and what busy memory and busy arithmetic add.
	idlePower, memoryPower, computePower = 0.15, 0.35, 0.6
	// leastPower is the lowest power limit or cooling, as a share of the rated power.
	leastPower = 0.25
	// usualCooling is more than the card can draw.
	usualCooling = 1.25

	fullClockMHz = 1500
	// A card slows down at hotCelsius, until it is back at cooledCelsius.
	airCelsius, cooledCelsius, hotCelsius = 30, 80, 85
	// Seconds in which the temperature, and a reading, cover 63% of a change.
	heatLag, readingLag = 10, 0.3

	// NVML's bits for the power cap and for thermal slowdown.
	powerCapped, thermalSlowdown = 0x4, 0x20
)

// activity is what a card does during a step, or on average.
type activity struct {
	busy, memory, watts float64
	// clock is a share of the full clock.
	clock float64
}

// board follows one card's power, heat and clock. Like the scheduler it reads no clock.
type board struct {
	rated, limit, cooling float64 // watts

	at              time.Duration
	doing, reading  activity
	joules, celsius float64
	hot             bool
	// events holds the reasons why the current step is slowed.
	events int
}

func newBoard(config Config) board {
	rated := config.Card.Watts
	b := board{rated: rated, limit: cmp.Or(config.PowerLimit, rated), cooling: cmp.Or(config.Cooling, usualCooling*rated), celsius: airCelsius}
	b.rest(0)
	b.reading = b.doing
	return b
}

// advance accounts for the time since the last call.
func (b *board) advance(to time.Duration) {
	seconds := (to - b.at).Seconds()
	if seconds <= 0 {
		return
	}
	approach := func(value *float64, goal, lag float64) { *value = goal + (*value-goal)*math.Exp(-seconds/lag) }
	approach(&b.reading.busy, b.doing.busy, readingLag)
	approach(&b.reading.memory, b.doing.memory, readingLag)
	approach(&b.reading.watts, b.doing.watts, readingLag)
	approach(&b.reading.clock, b.doing.clock, readingLag)
	if b.rated > 0 {
		approach(&b.celsius, airCelsius+(hotCelsius-airCelsius)*b.doing.watts/b.cooling, heatLag)
	}
	b.hot = b.celsius >= hotCelsius || b.hot && b.celsius > cooledCelsius
	b.at, b.joules = to, b.joules+b.doing.watts*seconds
}

func (b *board) rest(now time.Duration) {
	b.advance(now)
	b.doing, b.events = activity{watts: idlePower * b.rated, clock: 1}, 0
}

// run starts a step and returns how long it takes: longer, if it would draw more than is allowed.
func (b *board) run(now time.Duration, step cost.Price) time.Duration {
	b.advance(now)
	seconds := step.Seconds()
	length, compute := time.Duration(seconds*float64(time.Second)), step.Arithmetic/seconds
	// The products' time is the hypotenuse of their arithmetic and their reading.
	memory := (math.Sqrt(max(step.Products*step.Products-step.Arithmetic*step.Arithmetic, 0)) + step.Attention) / seconds
	b.doing, b.events = activity{busy: 1, memory: memory, clock: 1}, 0
	b.doing.watts = b.rated * min(1, idlePower+memoryPower*memory+computePower*compute)

	allowed, reason := b.limit, powerCapped
	if b.hot && b.cooling < allowed {
		allowed, reason = b.cooling, thermalSlowdown
	}
	if b.doing.watts <= allowed {
		return length
	}
	idle := idlePower * b.rated
	clock := (allowed - idle) / (b.doing.watts - idle)
	b.doing, b.events = activity{busy: 1, memory: memory * clock, watts: allowed, clock: clock}, reason
	return time.Duration(float64(length) / clock)
}
