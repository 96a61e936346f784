package rows

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/io/textfile/records"
)

// slot is what a key of a trace's row holds.
type slot int

const (
	noSlot slot = iota
	timeSlot
	inputSlot
	outputSlot
	blocksSlot
	blockSizeSlot
	sessionSlot
	delaySlot
	idSlot
	parentSlot
	labelSlot
	slots
)

// statedUnits are the keys for a time that say its unit.
var statedUnits = map[string]time.Duration{
	"timestamps": time.Second, "timestampsec": time.Second, "timestampms": time.Millisecond, "timestampus": time.Microsecond,
	"timestampns": time.Nanosecond, "arrivedat": time.Second,
}

// traceKeys is the one table of a trace's keys and columns. It goes by records.Field.Key.
var traceKeys = func() map[string]slot {
	table := map[string]slot{}
	for key, known := range keys {
		if known.meaning == label {
			table[key] = labelSlot
		}
	}
	for slot, names := range map[slot][]string{
		inputSlot:  {"inputlength", "contexttokens", "requesttokens", "inputtokens", "prompttokens", "numprefilltokens"},
		outputSlot: outputKeys, timeSlot: {"timestamp"}, blocksSlot: {"hashids"}, blockSizeSlot: {"blocksize"},
		sessionSlot: {"sessionid"}, delaySlot: {"delay", "delayms"}, idSlot: {"chatid"}, parentSlot: {"parentchatid"},
		labelSlot: {"model", "turn", "totaltokens", "logtype", "elapsedtime"},
	} {
		for _, name := range names {
			table[name] = slot
		}
	}
	for name := range statedUnits {
		table[name] = timeSlot
	}
	return table
}()

func isTraceHeader(h records.Header) bool {
	has := func(wanted slot) bool {
		return slices.ContainsFunc(h.Names, func(name string) bool { return traceKeys[name] == wanted })
	}
	return has(inputSlot) && has(outputSlot)
}

// cells are a row's values, and the keys that they came under.
type cells struct{ text, key [slots]string }

// callReader turns the rows of any layout into calls.
type callReader struct {
	options TraceOptions
	clock   clock
	started bool
	// blockSizes are those that fit every row so far, the likeliest first.
	blockSizes []int
	sawBlocks  bool
	// sessions holds the time of each one's last row.
	sessions map[string]time.Duration
	unsent   unsentKeys
}

func newCallReader(options TraceOptions) *callReader {
	return &callReader{options: options, sessions: map[string]time.Duration{}, blockSizes: []int{mooncakeBlock, 16, 64}}
}

// each visits calls whose At counts from the file's own zero.
func (r *callReader) each(in *records.Input, visit func(call Call, line int) error) error {
	head, err := in.Head()
	if err != nil {
		return err
	}
	take := func(row *cells, unsent []string, line int) error {
		call, err := r.call(row)
		if delay := idOf(row.text[delaySlot]); delay != "" && delay != "0" && (call.Link == nil || !call.Link.Delayed) {
			unsent = append(unsent, row.key[delaySlot])
		}
		if r.unsent.add(line, unsent); err == nil {
			err = visit(call, line)
		}
		if err != nil {
			return in.Fault(line, err)
		}
		return nil
	}
	if isJSON(head) {
		return in.EachObject(func(object records.Object) error {
			value, err := in.Parse(object)
			if err != nil {
				return err
			}
			var row cells
			var unsent []string
			for _, field := range value.Fields() {
				if !row.set(field.Key(), field.Text()) && !field.Empty() {
					unsent = append(unsent, field.Name)
				}
			}
			return take(&row, unsent, object.Line)
		})
	}
	h, ok := records.FindHeader(head, isTraceHeader)
	if !ok {
		return in.Faultf(1, "not a known trace; give CSV with the columns TIMESTAMP, ContextTokens and GeneratedTokens (Azure) "+
			"or Timestamp, Request tokens and Response tokens (BurstGPT), or Mooncake JSONL")
	}
	needed := 0
	for i, name := range h.Names {
		if slot := traceKeys[name]; slot == timeSlot || slot == inputSlot || slot == outputSlot {
			needed = i + 1
		}
	}
	r.clock.separator = h.Separator
	return in.EachRecord(h, needed, func(texts []string, line int) error {
		if isTotal(texts) {
			return errTotal
		}
		var row cells
		var unsent []string
		for i, text := range texts[:min(len(texts), len(h.Names))] {
			if !row.set(h.Names[i], text) && strings.TrimSpace(text) != "" {
				unsent = append(unsent, h.Titles[i])
			}
		}
		return take(&row, unsent, line)
	})
}

// set reports whether the key is known, and the first for its slot.
func (c *cells) set(key, text string) bool {
	slot := traceKeys[key]
	if slot == noSlot || c.key[slot] != "" {
		return slot == labelSlot
	}
	c.key[slot], c.text[slot] = key, strings.TrimSpace(text)
	return true
}

// start takes the unit of time and the size of blocks from the layout of the first row.
func (r *callReader) start(row *cells) {
	r.started, r.clock.unit = true, r.options.Unit
	bailian := row.key[parentSlot] != ""
	if bailian {
		r.blockSizes = []int{16, mooncakeBlock, 64}
	}
	switch stated := statedUnits[row.key[timeSlot]]; {
	case r.clock.unit != 0:
	case stated != 0:
		r.clock.unit = stated
	case row.key[inputSlot] == "contexttokens":
		r.clock.needsDates = true
	case bailian || row.key[inputSlot] == "requesttokens":
		r.clock.usualUnit = time.Second
	case row.key[inputSlot] == "inputlength":
		r.clock.usualUnit = time.Millisecond
	}
}

func (r *callReader) call(row *cells) (call Call, err error) {
	if !r.started {
		// Without sessions the times are all that the file is for.
		if r.options.untimed && row.text[timeSlot] != "" && row.key[sessionSlot]+row.key[parentSlot] == "" {
			return call, errTraceAsDataset
		}
		r.start(row)
	}
	session, at := row.text[sessionSlot], row.text[timeSlot]
	before, follows := r.sessions[session]
	if row.key[inputSlot] == "" || row.key[outputSlot] == "" || at == "" && !follows && !r.options.untimed {
		return call, errors.New(`the row lacks "timestamp", "input_length" or "output_length"; add it, or pass the file as --dataset`)
	}
	if at != "" {
		call.At, err = r.clock.parse(at)
	} else if follows && row.text[delaySlot] != "" {
		call.At, err = parseDelay(row.text[delaySlot], r.clock.separator)
	}
	if err != nil {
		return call, err
	}
	if at == "" && follows {
		call.At = min(call.At+before, latest)
	}
	if call.Input, err = parseTokens("input", row.text[inputSlot], r.clock.separator); err != nil {
		return call, err
	}
	if call.Output, err = parseTokens("output", row.text[outputSlot], r.clock.separator); err != nil {
		return call, err
	}
	if id, parent := idOf(row.text[idSlot]), idOf(row.text[parentSlot]); id != "" && row.key[parentSlot] != "" {
		call.Link = &Link{id: id, parent: parent, follows: parent != "" && parent != "-1"}
	} else if session != "" {
		// aiperf's lengths are each turn's own, where a server's log has those of whole requests.
		call.Link = &Link{id: session, parent: session, follows: follows, Delayed: at == "", addsInput: row.key[inputSlot] == "inputlength"}
		r.sessions[session] = call.At
	}
	call.Blocks, err = r.blocks(row, call.Input)
	return call, err
}

// idOf undoes a data frame's turning of whole numbers into floats.
func idOf(text string) string { return strings.TrimSuffix(text, ".0") }

func (r *callReader) blocks(row *cells, tokens int) (blocks []int64, err error) {
	for text := range strings.FieldsFuncSeq(row.text[blocksSlot], func(r rune) bool { return strings.ContainsRune("[],\" \t\n", r) }) {
		id, err := parseID(text)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, id)
	}
	if len(blocks) == 0 {
		return nil, nil
	}
	if stated := row.text[blockSizeSlot]; stated != "" {
		size, whole := parseWhole(stated, 0)
		if !whole || size < 1 || size > maxTokens || r.sawBlocks && !slices.Contains(r.blockSizes, int(size)) {
			return nil, fmt.Errorf("block_size is %.40q; give all rows the same whole number above 0", stated)
		}
		r.blockSizes = []int{int(size)}
	}
	likeliest := r.blockSizes[0]
	r.blockSizes = slices.DeleteFunc(r.blockSizes, func(size int) bool { return len(blocks) < tokens/size || len(blocks) > tokens/size+1 })
	if r.sawBlocks = true; len(r.blockSizes) == 0 {
		return nil, fmt.Errorf(`%d tokens need %d hash_ids, one for each %d, and the row has %d; correct them, or give the first row a "block_size"`,
			tokens, (tokens+likeliest-1)/likeliest, likeliest, len(blocks))
	}
	return blocks, nil
}

// parseDelay reads aiperf's pause before a turn.
func parseDelay(text string, separator rune) (time.Duration, error) {
	if whole, ok := parseWhole(text, separator); ok {
		text = strconv.FormatInt(whole, 10)
	}
	number, ok := plainNumber(text)
	ms, _ := strconv.ParseFloat(string(number), 64)
	if !ok || ms < 0 || ms > float64(24*time.Hour/time.Millisecond) {
		return 0, fmt.Errorf("the delay %.40q is not a number of milliseconds, up to a day; correct or remove it", text)
	}
	return time.Duration(ms * float64(time.Millisecond)), nil
}
