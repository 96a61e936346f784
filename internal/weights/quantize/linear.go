package quantize

import (
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/quantize/internal/kernel"
)

const (
	// maxColumns keeps a block of 128 rows within the memory of one worker.
	maxColumns = 1 << 17
	// sampledRows is about how many rows of a layer its error is measured on.
	sampledRows = 16
)

var floats = map[checkpoint.DType]kernel.Float{checkpoint.BF16: kernel.BF16, checkpoint.F16: kernel.F16, checkpoint.F32: kernel.F32}

// linear is a layer on its way from a source matrix to its codes and scales.
type linear struct {
	code                    kernel.Code
	blockRows, blockColumns int64
	source                  *checkpoint.Tensor
	float                   kernel.Float
	rows, columns           int64
	// Only packed weights have their shape stored.
	weight, scale, shape place

	mu                          sync.Mutex
	squaredError, squaredWeight float64
}

func newLinear(s scheme, t *checkpoint.Tensor) (*linear, error) {
	float, isFloat := floats[t.DType]
	l := &linear{code: s.code, blockRows: s.blockRows, source: t, float: float, rows: t.Shape[0], columns: t.Shape[1]}
	switch {
	case !isFloat:
		return nil, failure.Input("tensor %q of %s is %s, so it is already quantized: use mode none, or name its source", t.Name, t.File, t.DType)
	case l.columns > maxColumns:
		return nil, failure.Input("tensor %q of %s is %d wide, and the limit is %d: leave it out with --ignore", t.Name, t.File, l.columns, maxColumns)
	case s.code == kernel.Int4 && l.columns%group != 0:
		return nil, failure.Input("mode %s needs rows that divide by %d, and those of tensor %q are %d wide: use int8 or fp8, or leave it out with --ignore",
			s.mode, group, t.Name, l.columns)
	}
	l.blockColumns = cmp.Or(s.blockColumns, l.columns)
	return l, nil
}

func (l *linear) scalesAcross() int64 { return (l.columns + l.blockColumns - 1) / l.blockColumns }

func (l *linear) slots() []slot {
	t := l.source
	scale := slot{t, "_scale", t.DType, []int64{(l.rows + l.blockRows - 1) / l.blockRows, l.scalesAcross()}, &l.scale}
	switch l.code {
	case kernel.FP8:
		return []slot{{t, "", "F8_E4M3", t.Shape, &l.weight}, scale}
	case kernel.Int8:
		return []slot{{t, "", "I8", t.Shape, &l.weight}, scale}
	default:
		return []slot{{t, "_packed", "I32", []int64{l.rows, l.columns / 8}, &l.weight}, scale, {t, "_shape", "I64", []int64{2}, &l.shape}}
	}
}

func (l *linear) work() work {
	return work{tensor: l.source, unit: l.source.Size / l.rows * l.blockRows, convert: l.convert}
}

// convert takes whole blocks of rows, or the last and shorter one.
func (l *linear) convert(source []byte, offset int64, s *scratch) error {
	size, columns, across := l.float.Size(), int(l.columns), int(l.scalesAcross())
	rowBytes, rowCodes, blockRows := columns*size, l.code.Size(columns), int(l.blockRows)
	rows, firstRow := len(source)/rowBytes, offset/int64(rowBytes)
	s.output = resize(s.output, int64(rows*rowCodes))
	s.scales = resize(s.scales, int64((rows+blockRows-1)/blockRows*across*size))
	s.values = resize(s.values, int64(across))
	for top := 0; top < rows; top += blockRows {
		bottom := min(top+blockRows, rows)
		if err := l.findScales(s.values, source[top*rowBytes:bottom*rowBytes]); err != nil {
			return err
		}
		for i, scale := range s.values {
			l.float.Put(s.scales, top/blockRows*across+i, scale)
		}
		for row := top; row < bottom; row++ {
			values, codes := source[row*rowBytes:(row+1)*rowBytes], s.output[row*rowCodes:]
			for i, scale := range s.values {
				kernel.Encode(l.float, l.code, codes[l.code.Size(i*int(l.blockColumns)):], l.block(values, i), scale)
			}
			// An odd step does not keep to one place in each head or block.
			if (firstRow+int64(row))%(l.rows/sampledRows|1) == 0 {
				l.measure(values, codes, s.values)
			}
		}
	}
	if offset == 0 && l.code == kernel.Int4 {
		shape := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(l.rows)), uint64(l.columns))
		if err := l.shape.write(shape, 0); err != nil {
			return err
		}
	}
	if err := l.scale.write(s.scales, firstRow/l.blockRows*int64(across*size)); err != nil {
		return err
	}
	return l.weight.write(s.output, firstRow*int64(rowCodes))
}

// block returns the part of a row that shares scale i.
func (l *linear) block(row []byte, i int) []byte {
	width := int(l.blockColumns) * l.float.Size()
	return row[i*width : min((i+1)*width, len(row))]
}

func (l *linear) findScales(scales []float32, rows []byte) error {
	clear(scales)
	for rowBytes := int(l.columns) * l.float.Size(); len(rows) > 0; rows = rows[rowBytes:] {
		for i := range scales {
			if largest := kernel.Largest(l.float, l.block(rows[:rowBytes], i)); !kernel.Finite(largest) {
				return damagedError(l.source, largest)
			} else if largest > scales[i] {
				scales[i] = largest
			}
		}
	}
	for i, largest := range scales {
		scales[i] = kernel.Scale(l.float, l.code, largest)
	}
	return nil
}

func (l *linear) measure(values, codes []byte, scales []float32) {
	var squaredError, squaredWeight float64
	for i := range int(l.columns) {
		weight := float64(l.float.At(values, i))
		difference := float64(kernel.Decode(l.code, codes, i))*float64(scales[i/int(l.blockColumns)]) - weight
		// The conversion keeps arm64 from fusing the one product that is not exact.
		squaredError += float64(difference * difference)
		squaredWeight += weight * weight
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.squaredError, l.squaredWeight = l.squaredError+squaredError, l.squaredWeight+squaredWeight
}

func (l *linear) layer() Layer {
	layer := Layer{Name: strings.TrimSuffix(l.source.Name, ".weight")}
	if l.squaredWeight > 0 {
		// Three digits are all that a sample supports, and hide the order in which the rows were summed.
		layer.Error, _ = strconv.ParseFloat(strconv.FormatFloat(math.Sqrt(l.squaredError/l.squaredWeight), 'g', 3, 64), 64)
	}
	return layer
}
