package rows

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/textfile/records"
)

func readAll(t *testing.T, name, content string) ([]Conversation, Dataset, error) {
	t.Helper()
	var all []Conversation
	summary, err := ReadDataset(save(t, name, content), "", func(c Conversation) {
		c.Line = 0
		all = append(all, c)
	})
	return all, summary, err
}

func TestDatasetsHoweverSaved(t *testing.T) {
	prompts := []Conversation{{Turns: []Turn{{Text: "Name a café."}}}, {Turns: []Turn{{Text: "2, or 3?"}}}}
	chats := []Conversation{
		{Shape: Chat, BotName: "Assistant", UserName: "User", Memory: "Be brief.", Turns: []Turn{{false, "Hi"}, {true, "Yes?"}, {false, "Bye"}}},
	}
	personas := []Conversation{
		{Shape: Persona, BotName: "Zoë", UserName: "Sam", Memory: "A pilot.", Prompt: "A gate.", Turns: []Turn{{true, "Hello."}, {false, "Hi."}}},
	}
	messages := `{"messages": [{"role": "system", "content": "Be brief."}, {"role": "User", "content": [{"type": "text", "text": "Hi"}]},
		{"role": "assistant", "content": null}, {"role": "assistant", "content": "Yes?"}, {"role": "user", "content": "Bye"}]}`
	for name, c := range map[string]struct {
		text string
		want []Conversation
	}{
		"plain.txt":      {"Name a café.\n  2, or 3? \n", prompts},
		"prompt.jsonl":   {"{\"prompt\": \"Name a café.\"}\n{\"Prompt\": \"2, or 3?\", \"id\": [1]}\n", prompts},
		"joined.jsonl":   {"{\"prompt\": \"Name a café.\"}\n\uFEFF{\"prompt\": \"2, or 3?\"}\n", prompts},
		"commas.csv":     {"id,prompt\n1,Name a café.\n2,\"2, or 3?\"\n", prompts},
		"semicolons.csv": {"sep=;\nScore; PROMPT \n0,5;Name a café.\n;\n1,5;2, or 3?\n", prompts},
		"titled.csv":     {"Prompts\nid,prompt\n1,Name a café.\nid,prompt\n2,\"2, or 3?\"\n", prompts},
		"padded.csv":     {"Prompts,\n,\nid,prompt\n1,Name a café.\n2,\"2, or 3?\"\n", prompts},
		"column.csv":     {"```csv\nprompt\nName a café.\n2, or 3?\n```\n", prompts},
		"tabs.txt":       {"Export of May\nid\tQuestion\n1\tName a café.\n2\t2, or 3?\n", prompts},
		"strings.jsonl":  {"\"Name a café.\"\n{\"prompt\": \"2, or 3?\", \"text\": null}\n", prompts},
		"strings.json":   {"[\"Name a café.\",\n\"2, or 3?\"]\n", prompts},
		"lines.dat":      {"Name a café.\n2, or 3?\n", prompts},
		"unquoted.tsv":   {"id\tprompt\n1\t\"Hi\" he said\n2\t\"Open\n3\t5\" long\n", []Conversation{bare(`"Hi" he said`), bare(`"Open`), bare(`5" long`)}},
		"quoted.tsv":     {"id\tprompt\n1\t\"\"\"Hi\"\" he said\"\n", []Conversation{bare(`"Hi" he said`)}},
		"heading.txt":    {"Name a café.\nQuestion:\n", []Conversation{prompts[0], {Turns: []Turn{{Text: "Question:"}}}}},
		"openai.jsonl":   {messages + "\n", chats},
		"openai.json":    {"[\n" + messages + "\n]\n", chats},
		"sharegpt.json": {`[{"id": "a", "conversations": [{"from": "gpt", "value": "To nobody"}, {"from": "system", "value": "Be brief."},
			{"from": "human", "value": "Hi"}, {"from": "bing", "value": "Yes?"}, {"role": "user", "content": "Bye"}, {"from": "gpt", "value": "Last"}]}]`, chats},
		"persona.jsonl": {`{"bot_name": "Zoë", "user_name": "Sam", "memory": "A pilot.", "prompt": "A gate.", "chat_history": ` +
			`[{"sender": "ZOË ", "message": "Hello."}, {"sender": "Sam", "message": "Hi."}]}` + "\n", personas},
	} {
		digests := map[string]bool{}
		for form, content := range savedForms(c.text) {
			got, summary, err := readAll(t, name, content)
			if err != nil || !reflect.DeepEqual(got, c.want) || len(summary.Notes) > 0 {
				t.Errorf("%s, %s: got %+v, %v, %v", name, form, got, summary.Notes, err)
			}
			digests[summary.Digest] = true
		}
		if len(digests) != 1 {
			t.Errorf("%s has %d digests", name, len(digests))
		}
	}
}

func TestBadDatasetRowsNameTheirLine(t *testing.T) {
	const good = "{\"prompt\": \"a\"}\n"
	for _, c := range []struct{ name, text, want string }{
		{"d.jsonl", good + "\n{\"prompt\": \"a\",}\n", "d.jsonl:3: not valid JSON"},
		{"d.jsonl", good + "{\"prompt\": \"a\n" + good, "d.jsonl:2: the row that starts here does not end"},
		{"d.jsonl", good + "{\"prompt\": 3}\n", "d.jsonl:2: prompt has a JSON number where text belongs"},
		{"d.jsonl", good + "{\"id\": 3}\n{", `d.jsonl:2: the row has no "prompt"`},
		{"d.txt", "// a comment\n" + good, "d.txt:1: a row must be a JSON object"},
		{"d.json", "[\n{\"prompt\":\n\"a\"},\n{\"messages\": [{\"content\": \"a\"}]}]", `d.json:4: a message has no "role"`},
		{"d.json", "[" + good, "d.json:2: the array has no closing ]"},
		{"d.jsonl", `{"bot_name": "B", "chat_history": [{"sender": "B"}]}`, `d.jsonl:1: an entry of "chat_history" lacks`},
		{"d.jsonl", `{"timestamp": 0, "input_length": 5, "output_length": 5}`, "d.jsonl:1: this is a trace"},
		{"d.csv", burstHeader + "1,m,2,3\n", "d.csv:2: this is a trace"},
		{"d.csv", "id,prompt\n1,\"a\nb\"\n2,c, d\n", "d.csv:4: the row has 3 cells and the header 2"},
		{"d.csv", "title\nid,prompt\n1,a\n2,\"b\n", "d.csv:4: extraneous or missing"},
		{"d.csv", "id,body\n1,a\n", `d.csv:1: no column is named "prompt"`},
		{"d.csv", "id,prompt\n", "d.csv: no row has text"},
		{"d.txt", "a\ncaf\xe9\n", "d.txt:2: is not valid UTF-8"},
		{"d.tsv", "id\tprompt\n1\t\"To be\n2\tor not\n3\tto be\"\n", "d.tsv:2: a cell begins with a quote"},
		{"d.tsv", "prompt\n\"To be\nor not\nto be\"\n", "d.tsv:2: a cell begins with a quote"},
		{"d.yaml", "hello\n", "d.yaml:1: this is YAML"},
		{"d.dat", "# mine\n- prompt: hello\n", "d.dat:1: this is YAML"},
		{"d", "prompts:\n  - hello\n", "d:1: this is YAML"},
		{"d.dat", "id|prompt\n1|hello\n", "d.dat:1: this is a table"},
		{"d.dat", "id\tbody\n1\thello\n", "d.dat:1: this is a table"},
		{"d.jsonl", "A title\n" + good, "d.jsonl:1: a row must be a JSON object"},
		{"d.jsonl", `{"prompt": "a", "max_tokens": -5}`, `d.jsonl:1: the output length "-5"`},
		{"d.jsonl", `{"prompt": "a", "image": "../secret.png"}`, `d.jsonl:1: cannot read the image "../secret.png"`},
		{"d.jsonl", `{"prompt": "a", "image": "d.jsonl"}`, `d.jsonl:1: "d.jsonl" is in no known image format`},
		{"d.jsonl", `{"messages": [{"role": "user", "content": [{"type": "image"}]}]}`, "d.jsonl:1: a message has an image part without its image"},
		{"d.jsonl", `{"prompt": "a", "image": "data:image/png;base64,@@@@"}`, "d.jsonl:1: the data URL of the image is empty, or is not base64"},
		{"d.jsonl", `{"url": "/v1/embeddings", "body": {"input": "a"}}`, "d.jsonl:1: the row is a request to \"/v1/embeddings\""},
		{"d.jsonl", strings.Repeat(`{"session_id": 1, "text": "a"}`+"\n", 1001), "d.jsonl:1001: the session has more than the limit of 1000 turns"},
		{"d.parquet", "PAR1\x15\x04 and no more", "d.parquet: is a damaged Parquet file"},
		{"d.json", `{"prompts": ["a", "b"]}`, "d.json:1: prompts holds several texts"},
		{"d.txt", "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n", "d.txt: is a Git LFS pointer"},
		{"d.txt", `{\rtf1\ansi hello}`, "d.txt: is rich text"},
		{"d.txt", " \n", "d.txt: is empty"},
	} {
		_, _, err := readAll(t, c.name, c.text)
		wantRefusal(t, err, c.want)
	}
}

func TestLinesWithCommasArePrompts(t *testing.T) {
	for name, notes := range map[string]int{"prompts": 1, "prompts.txt": 0} {
		got, summary, err := readAll(t, name, "Hello,world\nWell, how are you?\n")
		want, _, _ := readAll(t, "d.jsonl", `{"prompt": "Hello,world"}`+"\n"+`{"prompt": "Well, how are you?"}`)
		if err != nil || len(got) != 2 || !reflect.DeepEqual(got, want) || len(summary.Notes) != notes {
			t.Errorf("%s: got %+v, %v, %v", name, got, summary.Notes, err)
		}
	}
}

func TestWhatIsNotSentAsWrittenIsNoted(t *testing.T) {
	_, summary, err := readAll(t, "d.jsonl", `{"prompt": " "}
		{"messages": [{"role": "user", "content": [{"type": "text", "text": "a"}], "mood": "calm"}], "choices": ["x"], "model": "m", "id": 7}
		{"bot_name": "B", "user_name": "U", "chat_history": [{"sender": "Narrator", "message": "a"}]}
		{"messages": [{"role": "critic", "content": "a"}]}`)
	if err != nil || summary.Rows != 3 || len(summary.Notes) != 3 {
		t.Fatalf("got %+v, %v", summary, err)
	}
	for i, want := range []string{"(rows: 1, the first at line 1)", `not used: "choices", "model", "messages.mood";`, "(rows: 2, the first at line 3)"} {
		if !strings.Contains(summary.Notes[i], want) {
			t.Errorf("got %q, want %s", summary.Notes[i], want)
		}
	}
}

func TestKeysThatMayShapeTheLoadAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		`{"prompt": "a", "options": {"A": "x", "B": "y"}}`:              `"options"`,
		strings.Repeat(`{"prompt": "a", "conversation_id": 1}`+"\n", 2): `"conversation_id"`,
		`{"input_length": 5, "output_length": 5, "conversation_id": 1}`: `"conversation_id"`,
		`{"input_length": 5, "output_length": 5, "delay": 900}`:         `"delay"`,
	} {
		_, summary, err := readAll(t, "d.jsonl", text)
		if err != nil || len(summary.Notes) != 1 || !strings.Contains(summary.Notes[0], "not used: "+want) {
			t.Errorf("%s: got %q, %v", text, summary.Notes, err)
		}
	}
}

func FuzzDataset(f *testing.F) {
	for _, seed := range []string{
		"a\nb", "t\nid;prompt\n1;\"a\nb\"\n", `[{"prompt": "a\"}"}]`, `{"messages": [{"role": "user", "content": ["a"]}]}`,
		`{"bot_name": "B", "chat_history": [{"sender": "B", "message": ""}]}`,
		`[{"role": "user", "content": "a"}, {"from": "function_call", "value": "{\"name\": \"f\"}"}, {"role": "tool", "content": {}}]`,
		`{"turns": ["a", {"text": "b", "delay": 5}], "extra": {"x": 1}, "tools": "[{\"name\": \"f\"}]"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		lines := 1 + strings.Count(text, "\n") + strings.Count(text, "\r")
		_, err := readDataset(records.NewInput("f", strings.NewReader(text)), func(c Conversation) {
			if c.empty() || c.Line < 1 || c.Line > lines {
				t.Errorf("kept %+v", c)
			}
			for _, message := range c.Written {
				if !json.Valid([]byte(message.JSON("lead"))) {
					t.Errorf("the message %+v is not JSON", message)
				}
			}
			for i, turn := range c.Turns {
				if c.Shape == Chat && (turn.Bot != (i%2 == 1) || len(c.Turns)%2 == 0) {
					t.Errorf("the turns do not alternate from user to user: %+v", c)
				}
			}
		})
		if err != nil && !errors.Is(err, failure.ErrInput) {
			t.Errorf("%v is not marked as bad input", err)
		}
	})
}

func TestEachTextOfAPooledRequestIsARow(t *testing.T) {
	for row, column := range map[string]string{
		`{"query": "q", "documents": ["a", {"text": "b"}], "top_n": 1}`:          "",
		`{"url": "/v1/embeddings", "body": {"model": "m", "input": ["a", "b"]}}`: "",
		`{"url": "/v1/embeddings", "body": {"input": "a"}}` + "\n" + `"b"`:       "",
		`{"texts": [{"name": "text", "contents": ["a", "b"]}]}`:                  "",
		`{"query": "q", "positive": ["a", "b"]}`:                                 "positive",
	} {
		var texts []string
		dataset, err := ReadTexts(save(t, "d.jsonl", row), column, func(c Conversation) { texts = append(texts, c.Turns[0].Text) })
		if err != nil || !reflect.DeepEqual(texts, []string{"a", "b"}) || dataset.Rows != 2 || len(dataset.Notes) > 0 {
			t.Errorf("%s gave %q, %+v, %v", row, texts, dataset, err)
		}
	}
}
