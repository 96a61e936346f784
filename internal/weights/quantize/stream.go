package quantize

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/x448/float16"
	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

const (
	// chunkBytes is about how much of a tensor one worker holds.
	chunkBytes = 1 << 20
	// workersBytes bounds what all the workers hold, however many cores there are.
	workersBytes = 96 << 20
)

// work is a tensor that can be converted in chunks, cut at multiples of unit bytes.
type work struct {
	tensor *checkpoint.Tensor
	unit   int64
	// convert gets a chunk and its offset, and writes its output where it belongs.
	convert func(source []byte, offset int64, s *scratch) error
}

func (w *work) step() int64 { return max(1, chunkBytes/w.unit) * w.unit }

// scratch is the memory that a worker uses again for each chunk.
type scratch struct {
	source, output, scales []byte
	values                 []float32
}

// queue hands out the chunks in order, and counts the finished ones.
type queue struct {
	mu                  sync.Mutex
	works               []work
	offset, done, total int64
	progress            func(done, total int64)
}

func (q *queue) take(finished int64) (w *work, offset, size int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.done += finished; finished > 0 && q.progress != nil {
		q.progress(q.done, q.total)
	}
	for ; len(q.works) > 0; q.works, q.offset = q.works[1:], 0 {
		if w, offset = &q.works[0], q.offset; offset < w.tensor.Size {
			q.offset += w.step()
			return w, offset, min(w.step(), w.tensor.Size-offset)
		}
	}
	return nil, 0, 0
}

// stream converts the tensors on all cores, and stops at the first error.
func stream(ctx context.Context, works []work, progress func(done, total int64)) error {
	q := &queue{works: works, progress: progress}
	largest := int64(chunkBytes)
	for i := range works {
		q.total += works[i].tensor.Size
		largest = max(largest, min(works[i].step(), works[i].tensor.Size))
	}
	group, ctx := errgroup.WithContext(ctx)
	// Workers also wait for the disk, so there are two to a core.
	for range max(1, min(2*int64(runtime.GOMAXPROCS(0)), workersBytes/(2*largest))) {
		group.Go(func() error {
			s := scratch{source: make([]byte, largest), output: make([]byte, largest/2)}
			for w, offset, size := q.take(0); w != nil && ctx.Err() == nil; w, offset, size = q.take(size) {
				if _, err := w.tensor.ReadAt(s.source[:size], offset); err != nil {
					return fmt.Errorf("read tensor %q of %s: %w", w.tensor.Name, w.tensor.File, err)
				}
				if err := w.convert(s.source[:size], offset, &s); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

func damagedError(tensor *checkpoint.Tensor, value float32) error {
	return failure.Input("tensor %q of %s holds %v: the checkpoint is damaged, so download or save it again", tensor.Name, tensor.File, value)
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
			return damagedError(tensor, v)
		}
	}
	return nil
}
