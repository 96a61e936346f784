package workload

import (
	"encoding/binary"
	"hash/fnv"
	"math/rand/v2"
	"strconv"
	"time"
)

// stream gives each purpose and index its own random numbers.
func stream(seed uint64, purpose string, index int) *rand.Rand {
	hash := fnv.New128a()
	hash.Write(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, seed), uint64(index)))
	hash.Write([]byte(purpose))
	sum := hash.Sum(nil)
	return rand.New(rand.NewPCG(binary.LittleEndian.Uint64(sum), binary.LittleEndian.Uint64(sum[8:])))
}

// seeded is for words that repeat between runs.
func (s *Spec) seeded(purpose, series string, index int) *rand.Rand {
	if s.ReusePrompts {
		series = ""
	}
	return stream(uint64(s.Seed), purpose+":"+series, index)
}

// salted is for words that must be new in each run.
func (s *Spec) salted(purpose, series string, index int) *rand.Rand {
	if !s.ReusePrompts {
		purpose += ":" + strconv.FormatUint(s.Salt, 16)
	}
	return s.seeded(purpose, series, index)
}

// size is what is drawn for one turn.
type size struct {
	input, output int
	think         time.Duration
}

// size is the same in every series, so that points differ in their load alone.
func (s *Spec) size(index, turn int) size {
	random := s.seeded("size", "", index)
	if turn > 0 {
		random = s.seeded("size "+strconv.Itoa(turn), "", index)
	}
	return size{
		input: s.inputs.draw(random), output: s.outputs.draw(random),
		think: time.Duration(float64(s.ThinkTime) * (0.5 + random.Float64())),
	}
}

// wrap maps any index to one of n rows.
func wrap(index, n int) int { return (index%n + n) % n }
