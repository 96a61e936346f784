package rows

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/textfile/records"
)

const (
	azureHeader = "TIMESTAMP,ContextTokens,GeneratedTokens\n"
	burstHeader = "Timestamp,Model,Request tokens,Response tokens\n"
)

func lengths(timeKey, first, second string) string {
	return `{"` + timeKey + `": ` + first + `, "input_length": 4808, "output_length": 10}` + "\n" +
		`{"` + timeKey + `": ` + second + `, "input_length": 318, "output_length": 8}` + "\n"
}

func TestAnOpenUnitOfTimeMustBeStated(t *testing.T) {
	for _, text := range []string{lengths("timestamp", "0.5", "2"), "timestamp,input_tokens,output_tokens\n0.5,1,1\n2,1,1\n"} {
		path := save(t, "t", text)
		_, err := ReadTrace(path, TraceOptions{})
		wantRefusal(t, err, "seconds (0.667 requests a second) or milliseconds (666.7); say which with --trace-unit")
		for unit, want := range map[time.Duration]time.Duration{time.Second: 1500 * time.Millisecond, time.Millisecond: 1500 * time.Microsecond} {
			if got, err := ReadTrace(path, TraceOptions{Unit: unit}); err != nil || got.Last != want {
				t.Errorf("in units of %v: got %v, %v", unit, got, err)
			}
		}
	}
}

func TestTracesHoweverSaved(t *testing.T) {
	want := []Call{{Input: 4808, Output: 10}, {At: 1500 * time.Millisecond, Input: 318, Output: 8}}
	azure := func(first, second string) string { return azureHeader + first + ",4808,10\n" + second + ",318,8\n" }
	digests := map[string]bool{}
	for name, text := range map[string]string{
		"Azure":              azure("2023-11-16 18:17:03.9799600", "2023-11-16 18:17:05.4799600"),
		"zones":              azure("2024-05-10 00:00:00+00:00", "2024-05-10 02:00:01.500000+02:00"),
		"ISO":                azure("2023-11-16T23:59:59Z", "2023-11-17T00:00:00.5Z"),
		"day first":          azure("30/11/2023 23:59:59", "01/12/2023 00:00:00.5"),
		"month first":        azure("11/30/2023 11:59:59 PM", "12/1/2023 12:00:00.5 AM"),
		"month's name":       azure("16 Nov 2023 18:17:03", "16 NOV 2023 18:17:04.5"),
		"German":             "Export\n\ntimestamp;contexttokens;generatedtokens\n01.02.2023 18:17:03,0;4\u00a0808;10,0\n;;\n01.02.2023 18:17:04,5;318;8\n",
		"BurstGPT":           burstHeader + "5,GPT-4,4808,10\n6.5,ChatGPT,318,8\n",
		"other order":        "Response Tokens\tTimestamp\trequest_tokens\n10\t5\t4808\n8\t6,5\t318\n",
		"decimal commas":     "Timestamp;Request tokens;Response tokens\n1,125;4808;10\n2,625;318;8\n",
		"grouped":            burstHeader + "\"1,045.25\",m,4808,10\n\"1,046.75\",m,318,8\n",
		"French":             "Timestamp;Request tokens;Response tokens\n999;4808;10\n1\u00a0000,5;318;8\n",
		"grouped by points":  "Timestamp;Request tokens;Response tokens\n1.000.000;4808;10\n1.000.001,5;318;8\n",
		"decimal points":     "Timestamp;Request tokens;Response tokens\n0.125;4808;10\n1.625;318;8\n",
		"spreadsheet":        burstHeader + "\"1,000\",m,\"4,808\",1E+01\n1001.5,m,3.18E+02,8.0\n",
		"Azure from Parquet": azure("1700158623000000", "1700158624500000"),
		"epoch seconds":      lengths("timestamp", "1700000000", "1700000001.5"),
		"epoch ms":           lengths("timestamp", "1700000000000", "1700000001500"),
		"epoch µs in CSV":    burstHeader + "1700000000000000,m,4808,10\n1700000001500000,m,318,8\n",
		"dates in JSON":      lengths("timestamp", `"2023-11-16T23:59:59Z"`, `"2023-11-17T00:00:00.5Z"`),
		"a unit in the key":  lengths("timestamp_s", "0", "1.5"),
		"Bailian":            lengths(`chat_id": 1, "parent_chat_id": -1, "timestamp`, "0.114", "1.614"),
		"Mooncake as CSV":    "timestamp,input_length,output_length\n0,4808,10\n1500,318,8\n",
		"Mooncake":           `{"timestamp": 0, "input_length": 4808, "output_length": 10}` + "\n" + `{"timestamp": 1500.0, "input_length": "318", "output_length": 8}`,
	} {
		for form, content := range savedForms(text) {
			got, err := ReadTrace(save(t, "t", content), TraceOptions{})
			for i := range got.Calls {
				got.Calls[i].Link = nil
			}
			if err != nil || !reflect.DeepEqual(got.Calls, want) || len(got.Notes) > 0 {
				t.Errorf("%s, %s: got %v, %v", name, form, got, err)
			}
			digests[got.Digest] = true
		}
	}
	if len(digests) != 1 {
		t.Errorf("the same calls have %d digests", len(digests))
	}
}

func TestHashIDsHoweverWritten(t *testing.T) {
	got, err := ReadTrace(save(t, "t", `{"timestamp": 0, "input_length": 2000, "output_length": 1, "hash_ids": [7, 8.0, "9", 18446744073709551615]}`), TraceOptions{})
	if err != nil || !reflect.DeepEqual(got.Calls[0].Blocks, []int64{7, 8, 9, -1}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestFailedCallsAreLeftOutAndTheRestSorted(t *testing.T) {
	path := save(t, "t", burstHeader+"14,m,1,1\n30,m,2,2\n12,m,3,0\n10,m,4,4\n13,m,5,5\n")
	whole, err := ReadTrace(path, TraceOptions{})
	want := []Call{{At: 0, Input: 4, Output: 4}, {At: 3 * time.Second, Input: 5, Output: 5}, {At: 4 * time.Second, Input: 1, Output: 1}, {At: 20 * time.Second, Input: 2, Output: 2}}
	if err != nil || !reflect.DeepEqual(whole.Calls, want) || len(whole.Notes) != 2 {
		t.Fatalf("got %v, %v", whole, err)
	}
	start, err := ReadTrace(path, TraceOptions{End: 4 * time.Second})
	if err != nil || !reflect.DeepEqual(start.Calls, want[:2]) || start.Digest != whole.Digest || start.Last != 20*time.Second {
		t.Errorf("the first 4 s: got %v, %v", start, err)
	}
}

func TestRowsPastTheEndDoNotCountTowardsTheLimit(t *testing.T) {
	in := records.NewInput("t", strings.NewReader(burstHeader+"0,m,1,1\n"+strings.Repeat("9,m,1,1\n", 9)))
	in.MaxRows = 2
	if got, err := readTrace(in, TraceOptions{End: time.Second}); err != nil || len(got.Calls) != 1 || got.Rows != 10 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestBadTraceRowsNameTheirLine(t *testing.T) {
	const mooncake = `{"timestamp": 0, "input_length": 600, "output_length": 1`
	for text, want := range map[string]string{
		azureHeader + "01/02/2023 18:17:03,1,1\n":                              "t:2: the timestamp \"01/02/2023 18:17:03\" may have its day or its month first",
		azureHeader + "45246.76,1,1\n":                                         `t:2: the timestamp "45246.76" is not a date`,
		azureHeader + "17:04.0,1,1\n":                                          `t:2: the timestamp "17:04.0" is not a date`,
		azureHeader + "2023-11-16 18:17:03,1,1\nTotal,1,1\n":                   "t:3: the row is a spreadsheet's sum",
		burstHeader + "1,m,1,1\n\nNaN,m,1,1\n":                                 `t:4: the timestamp "NaN"`,
		burstHeader + "-1,m,1,1\n":                                             `t:2: the timestamp "-1"`,
		burstHeader + "1,m,4.808,1\n":                                          `t:2: the input length "4.808"`,
		burstHeader + "1,m,1.000,1\n":                                          `t:2: the input length "1.000"`,
		burstHeader + "1,m,1,-2\n":                                             `t:2: the output length "-2"`,
		burstHeader + "1,m,1,10000001\n":                                       `t:2: the output length "10000001"`,
		burstHeader + "1,m,1\n":                                                "t:2: the row has 3 cells",
		burstHeader + "1,m,1,0\n":                                              "t: has no call",
		"Timestamp;Request tokens;Response tokens\n1;4,808;1\n":                `t:2: the input length "4,808"`,
		"Timestamp\tRequest tokens\tResponse tokens\n1,185\t1\t1\n":            `t:2: the "," in the timestamp`,
		"Timestamp;Request tokens;Response tokens\n45;1;1\n1.118;1;1\n":        `t:3: the "." in the timestamp "1.118" may mark thousands`,
		"Timestamp\tRequest tokens\tResponse tokens\n5,5\t1\t1\n1.118\t1\t1\n": `t:3: the "." in the timestamp`,
		burstHeader + "\"1,118\",m,1,1\n\"1200,5\",m,1,1\n":                    `t:3: the "," in the timestamp`,
		"time,tokens\n1,1\n":                                                   "t:1: not a known trace",
		mooncake + "}\n" + mooncake + `, "hash_ids": [1, 2, 3]}`:               "t:2: 600 tokens need 2 hash_ids",
		mooncake + `, "hash_ids": [1, 2.5]}`:                                   `t:1: hash_ids holds "2.5"`,
		`{"timestamp": "n/a", "input_length": 1, "output_length": 1}`:          `t:1: the timestamp "n/a"`,
		mooncake + "}\n" + `{"timestamp": null, "input_length": 1}` + "\n":     `t:2: the row lacks "timestamp"`,
	} {
		_, err := ReadTrace(save(t, "t", text), TraceOptions{})
		wantRefusal(t, err, want)
	}
}

func FuzzTrace(f *testing.F) {
	f.Add(azureHeader + "2023-11-16 18:17:03.9799600,4808,10")
	f.Add(burstHeader + "5,m,1E2,1\n1.5,m,\"1,000\",2\n")
	f.Add(`{"timestamp": 1, "input_length": 600, "output_length": 1, "hash_ids": [1, 2]}`)
	f.Fuzz(func(t *testing.T, text string) {
		trace, err := readTrace(records.NewInput("f", strings.NewReader(text)), TraceOptions{})
		if err != nil && !errors.Is(err, failure.ErrInput) {
			t.Errorf("%v is not marked as bad input", err)
		}
		var previous time.Duration
		for _, call := range trace.Calls {
			if call.At < previous || min(call.Input, call.Output) < 1 || max(call.Input, call.Output) > 10_000_000 {
				t.Errorf("kept %v", call)
			}
			previous = call.At
		}
	})
}

func TestADoubtfulUnitIsNamed(t *testing.T) {
	for second, want := range map[string]string{"12.5": "80 requests a second", "500000": "0.002 requests a second", "50": "", "250.5": ""} {
		const lengths = `, "input_length": 5, "output_length": 5}` + "\n"
		trace, err := ReadTrace(save(t, "t.jsonl", `{"timestamp": 0`+lengths+`{"timestamp": `+second+lengths), TraceOptions{})
		if notes := strings.Join(trace.Notes, ""); err != nil || !strings.Contains(notes, want) || want == "" && notes != "" {
			t.Errorf("%s: got %q, %v", second, notes, err)
		}
	}
}
