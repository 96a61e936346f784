package rows

import (
	"bytes"
	"errors"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/servebench/servebench/internal/io/textfile/records"
	"github.com/servebench/servebench/internal/suggest"
)

const maxListBytes = 16 << 20

var (
	// jsonRow finds rows below a stray first line, which must not turn them all into plain text.
	jsonRow   = regexp.MustCompile(`(?im)^\s*\[?\s*\{.*"(prompt|instruction|messages|conversations|turns|role|chat_history|input_length)"\s*:`)
	jsonKey   = regexp.MustCompile(`"([\w ]{1,40})"\s*:`)
	comment   = regexp.MustCompile("^(#|//|```)")
	yamlStart = regexp.MustCompile(`^(\s*#.*\n)*\s*(---\s*\n\s*)?(- +\w+:\s|\w+: *\n\s*- |\w+: *\n +\w+:\s)`)
	// commaTable may as well be prompts such as "Hello,world".
	commaTable = regexp.MustCompile(`^\s*\w+([,;]\w+)+\n.*[,;]`)
	// otherLayouts are what a file of an unknown name may hold in place of a prompt a line.
	otherLayouts = []struct {
		name       string
		extensions []string
		start      *regexp.Regexp
	}{
		{"XML or HTML", []string{".xml", ".html", ".htm"}, regexp.MustCompile(`^\s*<(\?xml|!(?i:doctype)|html)`)},
		{"TOML", []string{".toml"}, regexp.MustCompile(`^(\s*#.*\n)*\s*\[\[?\w+\]\]?\n\w+ *=`)},
		{
			`a table with no column named "prompt", or with other separators than commas, semicolons or tabs`, []string{".psv"},
			regexp.MustCompile(`^\s*\|? *\w+ *([|\t] *\w+ *)+\|?\n.*[|\t]`),
		},
	}
)

// parsedRow is a row's request, and what else was found in it.
type parsedRow struct {
	Conversation
	findings
	amongJSON bool
	// tableLike marks a plain line of a file that may have been meant as a table.
	tableLike bool
	// pooled is set in place of a request, for a row of texts to embed or rank.
	pooled []string
}

func parse(in *records.Input, fields []records.Field, separator rune, line int) (parsedRow, error) {
	row := parsedRow{findings: findings{folder: filepath.Dir(in.Path), separator: separator}}
	if in.Pooled {
		if row.Line, row.pooled = line, pooledTexts(fields, in.Column); row.pooled != nil {
			return row, nil
		}
	}
	var err error
	if in.Column != "" {
		if fields, err = withColumn(fields, in.Column); err != nil {
			return row, in.Fault(line, err)
		}
	}
	if row.Conversation, err = parseRow(fields, &row.findings); errors.Is(err, errNoPrompt) && len(fields) > 0 {
		return row, in.Faultf(line, "%w. %s can also choose among %s", err, columnFlag, suggest.Quoted(namesOf(fields)))
	} else if err != nil {
		return row, in.Fault(line, err)
	}
	row.Line = line
	return row, nil
}

func isJSON(head []byte) bool { return records.StartsAsJSON(head) || jsonRow.Match(head) }

func isNamedJSON(in *records.Input) bool {
	return slices.Contains([]string{".json", ".jsonl", ".ndjson"}, in.Extension())
}

func isRequestKey(key string) bool {
	return slices.Contains([]meaning{promptText, messageList, turnList, persona}, keys[key].meaning)
}

func isDatasetHeader(h records.Header) bool {
	return h.Column(promptKeys...) >= 0 || h.Column("messages", "conversations") >= 0 && (len(h.Names) > 1 || h.Titles[0] == h.Names[0]) ||
		h.Column("user") >= 0 && h.Column("system", "assistant") >= 0
}

// holdsLengths reports a file whose first rows have the lengths of prompts, and no text.
func holdsLengths(head []byte) bool {
	if !records.StartsAsJSON(head) {
		h, found := records.FindHeader(head, isTraceHeader)
		return found && !isDatasetHeader(h)
	}
	var names []string
	for _, match := range jsonKey.FindAllSubmatch(head, -1) {
		names = append(names, records.Field{Name: string(match[1])}.Key())
	}
	return !slices.ContainsFunc(names, isRequestKey) && slices.ContainsFunc(names, func(key string) bool { return traceKeys[key] == inputSlot })
}

func eachRow(in *records.Input, head []byte, visit func(parsedRow) error) error {
	if in.Column != "" {
		return eachRowByColumn(in, head, visit)
	}
	h, isTable := records.FindHeader(head, isDatasetHeader)
	// Any text is a valid list of prompts, so only its name can show that a file was meant as something else.
	extension := in.Extension()
	namedTable, namedJSON := extension == ".csv" || extension == ".tsv", isNamedJSON(in)
	isTable = isTable && (namedTable || h.Topmost || h.FitsNextLine) // else it is a prompt such as "Question:"
	if !namedTable && !records.StartsAsJSON(head) && (extension == ".yaml" || extension == ".yml" || extension != ".txt" && yamlStart.Match(head)) {
		return otherLayout(in, "YAML")
	}
	switch {
	case records.StartsAsJSON(head) || !isTable && (isJSON(head) || namedJSON):
		return eachJSONRow(in, !namedJSON && !namedTable, visit)
	case isTable:
		return eachTableRow(in, h, visit)
	case namedTable:
		return in.Faultf(1, `no column is named "prompt"; name one so, or rename the file to .txt for a prompt a line. %s can also choose among %s`,
			columnFlag, suggest.Quoted(topHeader(head).Titles))
	}
	for _, layout := range otherLayouts {
		if slices.Contains(layout.extensions, extension) || extension != ".txt" && layout.start.Match(head) {
			return otherLayout(in, layout.name)
		}
	}
	tableLike := extension != ".txt" && commaTable.Match(head)
	return eachLine(in, func(row parsedRow) error {
		row.tableLike = tableLike
		return visit(row)
	})
}

func otherLayout(in *records.Input, name string) error {
	return in.Faultf(1, "this is %s; save it as JSON lines or CSV, or rename the file to .txt for a prompt a line", name)
}

func eachTableRow(in *records.Input, h records.Header, visit func(parsedRow) error) error {
	needed := 1 + h.Column(slices.Concat(messageKeys, promptKeys, []string{"user"})...)
	if in.Column != "" {
		needed = 1 + h.Column(keyOf(in.Column))
	}
	return in.EachRecord(h, needed, func(cells []string, line int) error {
		var fields []records.Field
		for i, cell := range cells[:min(len(cells), len(h.Titles))] {
			fields = append(fields, records.Field{Name: strings.TrimSpace(h.Titles[i]), Value: records.Cell(cell)})
		}
		row, err := parse(in, fields, h.Separator, line)
		if err != nil {
			return err
		} else if row.Output > 0 && isTotal(cells) {
			return errTotal
		}
		return visit(row)
	})
}

var errTotal = errors.New("the row is a spreadsheet's sum of the others; remove it")

func isTotal(cells []string) bool {
	return slices.ContainsFunc([]string{"total", "sum", "grand total"}, func(word string) bool { return strings.EqualFold(strings.TrimSpace(cells[0]), word) })
}

func plainRow(text string, line int) parsedRow {
	c := bare(text)
	c.Line = line
	return parsedRow{Conversation: c}
}

func eachLine(in *records.Input, visit func(parsedRow) error) error {
	return in.EachLine(func(text string, line int) error { return visit(plainRow(text, line)) })
}

// parseJSONRow reads an object, a list of messages, a string, or where allowed a plain line.
func parseJSONRow(in *records.Input, text records.Object, plainLines bool) (parsedRow, error) {
	if text.Plain {
		if !plainLines || comment.Match(text.Text) {
			return parsedRow{}, in.Fault(text.Line, records.ErrNotObject)
		}
		row := plainRow(string(bytes.TrimSpace(text.Text)), text.Line)
		row.amongJSON = true
		return row, nil
	}
	value, err := in.Parse(text)
	switch {
	case err != nil:
		return parsedRow{}, err
	case in.Column != "" && !value.IsObject():
		return parsedRow{}, in.Faultf(text.Line, "the row has no columns; leave out %s", columnFlag)
	case value.IsText():
		return plainRow(value.Text(), text.Line), nil
	case value.IsList():
		return parse(in, []records.Field{{Name: "turns", Value: value}}, 0, text.Line)
	}
	return parse(in, value.Fields(), 0, text.Line)
}

// eachJSONValue gives an array of messages as one row, and any other array's items as rows.
func eachJSONValue(in *records.Input, visit func(records.Object) error) error {
	var list records.Object
	endList := func() error {
		if list.Text == nil {
			return nil
		}
		row := list
		row.Text, list = append(row.Text, ']'), records.Object{}
		return visit(row)
	}
	array := 0
	err := in.EachValue(func(row records.Object) error {
		if list.Text != nil && row.Array == list.Array {
			if list.Text = append(append(list.Text, ','), row.Text...); len(list.Text) > maxListBytes {
				return in.Faultf(list.Line, "the list of messages is longer than the limit of 16 MiB; give each conversation a list of its own")
			}
			return nil
		}
		if err := endList(); err != nil {
			return err
		}
		if first := row.Array > array; first {
			if array = row.Array; isMessage(parsed(row.Text)) {
				list, list.Text = row, append([]byte("["), row.Text...)
				return nil
			}
		}
		return visit(row)
	})
	if err != nil {
		return err
	}
	return endList()
}

// eachJSONRow parses batches of rows on all cores, and visits them in order.
func eachJSONRow(in *records.Input, plainLines bool, visit func(parsedRow) error) error {
	// A short row may name a large image.
	const batchBytes, batchRows = 2 << 20, 256
	var batch []records.Object
	var size int
	flush := func() error {
		rows, faults := make([]parsedRow, len(batch)), make([]error, len(batch))
		var group sync.WaitGroup
		workers := runtime.GOMAXPROCS(0)
		for worker := range workers {
			group.Go(func() {
				for i := worker; i < len(batch); i += workers {
					rows[i], faults[i] = parseJSONRow(in, batch[i], plainLines)
				}
			})
		}
		group.Wait()
		batch, size = batch[:0], 0
		for i, row := range rows {
			if faults[i] != nil {
				return faults[i]
			}
			if err := visit(row); err != nil {
				return err
			}
		}
		return nil
	}
	err := eachJSONValue(in, func(row records.Object) error {
		batch, size = append(batch, row), size+len(row.Text)
		if size < batchBytes && len(batch) < batchRows {
			return nil
		}
		return flush()
	})
	if earlier := flush(); earlier != nil {
		return earlier
	}
	return err
}
