package rows

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/servebench/servebench/internal/io/textfile/records"
	"github.com/servebench/servebench/internal/suggest"
)

const columnFlag = "--dataset-column (workload.dataset_column)"

func keyOf(name string) string { return records.Field{Name: name}.Key() }

// goesWithColumn reports the keys that still apply when the user has named the prompt's column.
func goesWithColumn(name string) bool {
	does := keys[keyOf(name)].meaning
	return does >= numberField || slices.Contains([]meaning{systemText, images, sounds, videos, outputLength, session, delay}, does)
}

// findColumn prefers the exact name to one that differs in case or punctuation.
func findColumn(names []string, column string) (int, error) {
	i := slices.Index(names, column)
	if i < 0 {
		i = slices.IndexFunc(names, func(name string) bool { return keyOf(name) == keyOf(column) })
	}
	if len(names) == 0 {
		return i, fmt.Errorf("there are no columns; leave out %s", columnFlag)
	} else if i < 0 {
		return i, fmt.Errorf("there is no column %.80q; give %s one of %s", column, columnFlag, suggest.Quoted(names))
	}
	return i, nil
}

func namesOf(fields []records.Field) (names []string) {
	for _, field := range fields {
		names = append(names, field.Name)
	}
	return names
}

// withColumn makes a column the row's only text.
func withColumn(fields []records.Field, column string) ([]records.Field, error) {
	i, err := findColumn(namesOf(fields), column)
	if err != nil {
		return nil, err
	}
	chosen := records.Field{Name: "prompt", Value: fields[i].Value}
	switch {
	case chosen.IsList() || isMessageList(chosen.Unwrapped()):
		chosen.Name = "turns"
	case !chosen.IsText() && !chosen.Missing():
		return nil, fmt.Errorf("the column %.80q holds a JSON %s, and not text or messages; give %s another of %s", column, chosen.Kind(), columnFlag, suggest.Quoted(namesOf(fields)))
	}
	others := slices.DeleteFunc(slices.Delete(fields, i, i+1), func(f records.Field) bool { return !goesWithColumn(f.Name) })
	return append(others, chosen), nil
}

func topHeader(head []byte) records.Header {
	h, _ := records.FindHeader(head, func(h records.Header) bool { return h.Topmost && len(h.Names) > 0 })
	return h
}

func eachRowByColumn(in *records.Input, head []byte, visit func(parsedRow) error) error {
	h, isTable := records.FindHeader(head, func(h records.Header) bool { return h.Column(keyOf(in.Column)) >= 0 })
	top := topHeader(head)
	switch {
	case records.StartsAsJSON(head) || isNamedJSON(in) || !isTable && isJSON(head):
		return eachJSONRow(in, false, visit)
	case isTable && (h.Topmost || !top.FitsNextLine || slices.Contains(top.Names, "")): // else it is a row with that name in a cell
		return eachTableRow(in, h, visit)
	}
	_, err := findColumn(top.Titles, in.Column)
	return in.Fault(1, cmp.Or(err, fmt.Errorf("the column %.80q cannot be told from the others; rename it", in.Column)))
}

// Columns picks those that a request is made of, so that the others need not be read. unknown may have been meant for it.
func Columns(names []string, column string) (needed, unknownNames []string, err error) {
	if column != "" {
		i, err := findColumn(names, column)
		if err != nil {
			return nil, nil, err
		}
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name != names[i] && !goesWithColumn(name) }), nil, nil
	}
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(wanted, keyOf(name)) })
	}
	if !has("user") && !slices.ContainsFunc(names, func(name string) bool { return isRequestKey(keyOf(name)) || keys[keyOf(name)].meaning == wrapper }) {
		if slices.ContainsFunc(names, func(name string) bool { return traceKeys[keyOf(name)] == inputSlot }) {
			return names, nil, nil
		}
		return nil, nil, fmt.Errorf("no column is known to hold prompts; give %s one of %s", columnFlag, suggest.Quoted(names))
	}
	// The answer shows which of several texts is the prompt.
	needsAnswer := has("user") || has("instruction", "input") && has("text", "prompt")
	for _, name := range names {
		switch meaning := keys[keyOf(name)].meaning; {
		case meaning == unknown:
			unknownNames = append(unknownNames, name)
		case meaning > own, meaning == answer && needsAnswer, keyOf(name) == "user":
			needed = append(needed, name)
		}
	}
	return needed, unknownNames, nil
}
