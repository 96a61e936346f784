package rows

import (
	"slices"

	"github.com/servebench/servebench/internal/io/textfile/records"
)

// ReadTexts is ReadDataset for an API that embeds or ranks. Each text in a request to such an API becomes a row.
func ReadTexts(path, column string, keep func(Conversation)) (Dataset, error) {
	return readFile(path, column, true, keep)
}

// pooledTexts are a row's documents, or its list of inputs. They are nil for a row that is read as for any other API.
func pooledTexts(fields []records.Field, column string) (texts []string) {
	if column != "" {
		if i, err := findColumn(namesOf(fields), column); err == nil && fields[i].Unwrapped().IsList() {
			return allTexts(fields[i].Unwrapped())
		}
		return nil
	}
	wrapped := slices.IndexFunc(fields, func(f records.Field) bool { return keys[f.Key()].meaning == wrapper && f.Unwrapped().IsObject() })
	if wrapped >= 0 {
		fields = slices.Concat(fields[wrapped].Unwrapped().Fields(), fields)
	}
	for _, key := range []string{"documents", "texts", "input", "inputs"} {
		i := slices.IndexFunc(fields, func(f records.Field) bool { return f.Key() == key && !f.Missing() })
		switch {
		case i < 0:
		case fields[i].Unwrapped().IsList():
			return allTexts(fields[i].Unwrapped())
		case key == "documents" || key == "input" && wrapped >= 0:
			return allTexts(fields[i].Value)
		}
	}
	return nil
}

// allTexts is nil if any item is not a text, such as a message or a token's number.
func allTexts(list records.Value) (texts []string) {
	for _, item := range contents(list) {
		if item.IsObject() {
			item = item.Get("text")
		}
		if !item.IsText() {
			return nil
		}
		texts = append(texts, item.Text())
	}
	return texts
}

// apart visits each of a row's pooled texts as a row of its own.
func apart(visit func(parsedRow) error) func(parsedRow) error {
	return func(row parsedRow) error {
		if row.pooled == nil {
			return visit(row)
		}
		for _, text := range row.pooled {
			if err := visit(plainRow(text, row.Line)); err != nil {
				return err
			}
		}
		return nil
	}
}
