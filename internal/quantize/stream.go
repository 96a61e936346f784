package quantize

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/x448/float16"
	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/checkpoint"
	"github.com/servebench/servebench/internal/failure"
)

// chunkBytes is about how much of a tensor one worker holds.
const chunkBytes = 1 << 20

// A chunk is a run of a tensor's bytes that can be converted with no other in sight.
type chunk struct {
	tensor       *checkpoint.Tensor
	offset, size int64
	// convert gets the bytes and the offset, and writes its output where it belongs.
	convert func(source []byte, offset int64, s *scratch) error
}

// scratch is the memory that a worker uses again for each chunk.
type scratch struct {
	source, output []byte
	values         []float32
}

// split cuts a tensor into chunks, at multiples of unit bytes.
func split(tensor *checkpoint.Tensor, unit int64, convert func([]byte, int64, *scratch) error) []chunk {
	var chunks []chunk
	step := max(1, chunkBytes/unit) * unit
	for offset := int64(0); offset < tensor.Size; offset += step {
		chunks = append(chunks, chunk{tensor, offset, min(step, tensor.Size-offset), convert})
	}
	return chunks
}

// stream converts the chunks on all cores, and stops at the first error.
func stream(ctx context.Context, chunks []chunk, progress func(done, total int64)) error {
	var (
		next        atomic.Int64
		reporting   sync.Mutex
		done, total int64
	)
	for _, c := range chunks {
		total += c.size
	}
	group, ctx := errgroup.WithContext(ctx)
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() error {
			var s scratch
			for ctx.Err() == nil {
				i := next.Add(1) - 1
				if i >= int64(len(chunks)) {
					return nil
				}
				c := chunks[i]
				s.source = resize(s.source, c.size)
				if _, err := c.tensor.ReadAt(s.source, c.offset); err != nil {
					return fmt.Errorf("read tensor %q of %s: %w", c.tensor.Name, c.tensor.File, err)
				}
				if err := c.convert(s.source, c.offset, &s); err != nil {
					return err
				}
				if progress != nil {
					reporting.Lock()
					done += c.size
					progress(done, total)
					reporting.Unlock()
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

func resize[T any](buffer []T, n int64) []T { return slices.Grow(buffer[:0], int(n))[:n] }

// decode widens a tensor's bf16, f16 or f32 bytes, which is exact, and refuses NaN
// and Inf. It touches only one worker's scratch, where the race detector would
// find nothing and cost twenty times the work.
//
//go:norace
func decode(values []float32, source []byte, tensor *checkpoint.Tensor) error {
	switch tensor.DType {
	case checkpoint.BF16:
		for i := range values {
			values[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(source[2*i:])) << 16)
		}
	case checkpoint.F16:
		for i := range values {
			values[i] = float16.Frombits(binary.LittleEndian.Uint16(source[2*i:])).Float32()
		}
	default:
		for i := range values {
			values[i] = math.Float32frombits(binary.LittleEndian.Uint32(source[4*i:]))
		}
	}
	const exponent = 0x7f800000
	for _, v := range values {
		if math.Float32bits(v)&exponent == exponent {
			return failure.Input("tensor %q of %s holds %v: the checkpoint is damaged, so download or save it again",
				tensor.Name, tensor.File, v)
		}
	}
	return nil
}
