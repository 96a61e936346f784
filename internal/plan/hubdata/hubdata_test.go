package hubdata

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/servebench/servebench/internal/dev/testbed/fakehub"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/hub"
)

const repo = "datasets/org/set"

type files = map[string][]byte

// countedHub counts what it serves. Its storage refuses a request that carries the token.
type countedHub struct {
	*fakehub.Hub
	t               *testing.T
	bytes, requests atomic.Int64
}

type countingWriter struct {
	http.ResponseWriter
	bytes *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.bytes.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}

func startHub(t *testing.T, content files) *countedHub {
	h := &countedHub{Hub: fakehub.Start(), t: t}
	t.Cleanup(h.Close)
	for _, variable := range h.Env(t.TempDir()) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	h.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		h.requests.Add(1)
		serve.ServeHTTP(countingWriter{w, &h.bytes}, r)
	})
	h.Put(repo, true, content)
	return h
}

func (h *countedHub) try(q Query) (Sample, error) {
	client, err := hub.FromEnvironment()
	if err != nil {
		h.t.Fatal(err)
	}
	h.bytes.Store(0)
	h.requests.Store(0)
	return Draw(h.t.Context(), client, q)
}

func (h *countedHub) draw(q Query) (Sample, string) {
	h.t.Helper()
	sample, err := h.try(q)
	if err != nil {
		h.t.Fatal(err)
	}
	text, err := os.ReadFile(sample.Path)
	if err != nil {
		h.t.Fatal(err)
	}
	return sample, string(text)
}

type row struct {
	Question string `parquet:"question"`
	Answer   string `parquet:"answer"`
	Scan     string `parquet:"scan"`
}

func noise(random *rand.Rand, size int) string {
	text := make([]byte, size)
	for i := range text {
		text[i] = 'a' + byte(random.IntN(26))
	}
	return string(text)
}

func parquetOf(t *testing.T, groupRows int64, rows ...row) []byte {
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(groupRows)); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// named makes files whose one row is their own name.
func named(t *testing.T, card string, names ...string) files {
	content := files{}
	if card != "" {
		content["README.md"] = []byte("---\r\n" + card + "\n---\n# A title\n")
	}
	for _, name := range names {
		switch content[name] = fmt.Appendf(nil, `{"question":%q}`, name); formatOf(name) {
		case ".parquet":
			content[name] = parquetOf(t, 1, row{Question: name})
		case ".csv":
			content[name] = []byte("question\n" + name)
		}
	}
	return content
}

// The files are those that datasets 5.2 picks.
func TestConfigsAndSplits(t *testing.T) {
	const twoConfigs = `configs:
- {config_name: en, data_files: [{split: train, path: "en/a-*"}, {split: hard, path: [en/b.jsonl, en/c.jsonl]}]}
- {config_name: de, data_dir: de}`
	two := named(t, twoConfigs, "en/a-1.jsonl", "en/b.jsonl", "en/c.jsonl", "de/dev.jsonl", "de/test.jsonl")
	shards := named(t, "", "data/train_sft-00000-of-00002-ab.parquet", "data/train_sft-00001-of-00002-cd.parquet", "data/test-00000-of-00001.parquet", "train.csv")
	for _, c := range []struct {
		content     files
		names, want string
	}{
		{two, ":en", "en/a-1.jsonl"},
		{two, ":en:hard", "en/b.jsonl en/c.jsonl"},
		{two, ":de:validation", "de/dev.jsonl"},
		{two, "", `error: several configs; write hf:org/set:CONFIG with one of "en", "de"`},
		{two, ":fr", `error: no config "fr"; write hf:org/set:CONFIG[:SPLIT] with one of "en", "de"`},
		{two, ":de", `error: several splits; write hf:org/set:de:SPLIT with one of "test", "validation"`},
		{two, ":en:easy", `error: no split "easy"; its splits are "hard", "train"`},
		{two, ":a:b:c", "error: is not a Hub dataset"},
		{two, "@v9", `error: has no revision "v9"`},
		{shards, ":train_sft", "data/train_sft-00000-of-00002-ab.parquet data/train_sft-00001-of-00002-cd.parquet"},
		{shards, "::test", "data/test-00000-of-00001.parquet"},
		{shards, ":train", `error: no config or split "train"; its configs are "default", and its splits "test", "train_sft"`},
		{named(t, "configs: [{config_name: a, data_files: a.csv}, {config_name: b, data_files: b.csv, default: true}]", "a.csv", "b.csv"), "", "b.csv"},
		{named(t, "configs: [{config_name: test, data_files: a.csv}, {config_name: default}]", "a.csv", "test.csv"), ":test", "error: both a config and a split"},
		{named(t, "license: mit", "my_train1.jsonl", "contest.jsonl", "x/eval-2.jsonl"), ":test", "x/eval-2.jsonl"},
		{named(t, "", "training/a.jsonl", "test/train.jsonl", "train.jsonl"), "", "training/a.jsonl"},
		{named(t, "", "a.json", "b/c.jsonl", "d.csv", ".e/f.json", "__g__/h.json", "dataset_infos.json", "make.py"), "", "a.json b/c.jsonl"},
		{named(t, "", "set.py", "a.jsonl"), "", "error: is built by a Python script"},
		{named(t, "", "a.png", "metadata.jsonl"), "", "error: is made of .png files"},
		{named(t, "", "a.jsonl.zst"), "", "error: is made of .json.zst files"},
		{named(t, "license: mit"), "", "error: has no data files"},
		{named(t, "configs: 7", "a.csv"), "", "error: the configs in its README.md cannot be read"},
		{files{"a.jsonl": []byte("{\"text\": \"a\"}\n{\"text\": b}")}, "", "error: hf:org/set:default:train a.jsonl:2: "},
		{files{"a.parquet": []byte("PAR1 and no more")}, "", "error: a.parquet: is a damaged Parquet file"},
	} {
		sample, err := startHub(t, c.content).try(Query{Dataset: "hf:org/set" + c.names, Rows: 10})
		if cause, refused := strings.CutPrefix(c.want, "error: "); refused {
			if !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s: got %v, want %s", c.names, err, cause)
			}
			continue
		}
		text, _ := os.ReadFile(sample.Path)
		if got := strings.Join(questions(t, string(text)), " "); got != c.want || sample.Part != "" {
			t.Errorf("%s: got %q (%v), want %q", c.names, got, err, c.want)
		}
	}
}

func questions(t *testing.T, lines string) (all []string) {
	for line := range strings.Lines(lines) {
		var r row
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatalf("%.100s: %v", line, err)
		}
		all = append(all, r.Question)
	}
	return all
}

func TestAScriptsRowsComeFromTheParquetCopy(t *testing.T) {
	h := startHub(t, named(t, "", "set.py"))
	h.PutBranch(repo, convertedBranch, named(t, "", "en/partial-train/0000.parquet", "en/test/0000.parquet"))
	q := Query{Dataset: "hf:org/set", Rows: 10}
	first, text := h.draw(q)
	if !strings.Contains(text, "en/partial-train/") || !strings.Contains(fmt.Sprint(first.Notes), "only the beginning") {
		t.Errorf("%+v: %s", first, text)
	}
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	q.Commit = first.Commit
	if _, again := h.draw(q); again != text {
		t.Errorf("the pinned commit gave %s", again)
	}
}

func TestParquetIsReadInPartAndOnce(t *testing.T) {
	random, content, size := rand.New(rand.NewPCG(1, 2)), files{}, 0
	for shard := range 10 {
		rows := make([]row, 2000)
		for i := range rows {
			rows[i] = row{fmt.Sprint(shard, " ", noise(random, 50)), noise(random, 200), noise(random, 400)}
		}
		file := parquetOf(t, 100, rows...)
		content[fmt.Sprintf("data/train-%05d-of-00010.parquet", shard)], size = file, size+len(file)
	}
	h := startHub(t, content)
	q := Query{Dataset: "hf:org/set", Seed: 1, Rows: 1000}
	sample, text := h.draw(q)
	if read := h.bytes.Load(); read > int64(size/20) || strings.Contains(text, `"answer"`) || !strings.Contains(sample.Part, "row groups in 8 of its 10 files") {
		t.Errorf("read %d of %d bytes: %+v", read, size, sample)
	}
	shards := map[byte]bool{}
	for _, question := range questions(t, text) {
		shards[question[0]] = true
	}
	if len(shards) < 4 || strings.Count(text, "\n") < q.Rows || !strings.Contains(sample.Notes[0], `not used: "scan"`) {
		t.Errorf("%d rows from %d shards: %v", strings.Count(text, "\n"), len(shards), sample.Notes)
	}
	if _, other := h.draw(Query{Dataset: q.Dataset, Seed: 2, Rows: 1000}); other == text {
		t.Error("another seed gave the same rows")
	}
	if _, err := h.try(Query{Dataset: q.Dataset, Column: "body"}); err == nil || !strings.Contains(err.Error(), `one of "question", "answer", "scan"`) {
		t.Errorf("a wrong column: %v", err)
	}
	if _, again := h.draw(q); again != text || h.requests.Load() != 1 {
		t.Errorf("the second run made %d requests", h.requests.Load())
	}

	t.Setenv("HF_HUB_OFFLINE", "1")
	if _, again := h.draw(q); again != text || h.requests.Load() != 0 {
		t.Errorf("an offline run made %d requests", h.requests.Load())
	}
	if _, err := h.try(Query{Dataset: q.Dataset, Seed: 3}); err == nil || !strings.Contains(err.Error(), "unset HF_HUB_OFFLINE") {
		t.Errorf("offline with a new seed: %v", err)
	}

	t.Setenv("HF_HUB_OFFLINE", "")
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	h.Put(repo, true, named(t, "", "new.csv"))
	q.Commit = sample.Commit
	if _, again := h.draw(q); again != text {
		t.Error("the pinned commit gave other rows on another machine")
	}
}

func TestLargeTextIsReadInPart(t *testing.T) {
	// Long rows fill the first half of the file, and four times as many short ones the second.
	const long, short = 4000, 16000
	var lines, table, packed bytes.Buffer
	table.WriteString("id,question\n")
	for i := range long + short {
		question := fmt.Sprint(i, " ", strings.Repeat("x", map[bool]int{true: 2000, false: 480}[i < long]))
		fmt.Fprintf(&lines, "{\"question\": %q}\r\n", question)
		fmt.Fprintf(&table, "%d,\"%s\n\"\n", i, question)
	}
	packer, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	_, _ = packer.Write(lines.Bytes())
	packer.Close()
	array := "[" + strings.TrimSuffix(strings.ReplaceAll(lines.String(), "\r\n", ",\n"), ",\n") + "]"
	for name, content := range (files{"a.jsonl": lines.Bytes(), "a.csv": table.Bytes(), "a.json": []byte(array), "a.jsonl.gz": packed.Bytes()}) {
		h := startHub(t, files{name: content})
		sample, text := h.draw(Query{Dataset: "hf:org/set", Rows: 1000})
		seen, late := map[int]bool{}, 0
		for _, question := range questions(t, text) {
			var i int
			if _, err := fmt.Sscan(question, &i); err != nil || seen[i] || len(question) < 480 {
				t.Fatalf("%s: the row %.20s is cut or repeated", name, question)
			}
			if seen[i] = true; i >= long {
				late++
			}
		}
		if h.bytes.Load() > 10<<20 || len(seen) < 1000 || strings.Contains(sample.Part, "the start") == (name == "a.jsonl") {
			t.Errorf("%s: %d rows in %d bytes, from %s", name, len(seen), h.bytes.Load(), sample.Part)
		}
		if share := float64(late) / float64(len(seen)); name == "a.jsonl" && (share < 0.6 || share > 0.93) {
			t.Errorf("%.2f of the rows are short, and 0.8 of the file's", share)
		}
	}
}

func TestBlocksHoldEachRowOnce(t *testing.T) {
	// Rows end at the edges of blocks, and some span several.
	var lines bytes.Buffer
	const rows = 15
	for i := range rows {
		size := []int{blockBytes, blockBytes/2 + 1, blockBytes/2 - 1, 100, 2*blockBytes - 100}[i%5]
		fmt.Fprintf(&lines, "{\"question\":\"%02d%s\"}\n", i, strings.Repeat("x", size-18))
	}
	_, text := startHub(t, files{"a.jsonl": lines.Bytes()}).draw(Query{Dataset: "hf:org/set", Rows: 1000})
	seen := map[string]bool{}
	for _, question := range questions(t, text) {
		seen[question[:2]] = true
	}
	if len(seen) != rows || len(text) != lines.Len() {
		t.Errorf("%d rows in %d bytes, want %d in %d", len(seen), len(text), rows, lines.Len())
	}
}

func TestAHubThatRefusesOrMisbehaves(t *testing.T) {
	h, q := startHub(t, named(t, "", "a.parquet")), Query{Dataset: "hf:org/set", Rows: 10}
	refused := func(q Query, cause string) {
		t.Helper()
		if _, err := h.try(q); !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
	refused(Query{Dataset: "hf:org/other"}, "datasets/org/other does not exist")
	t.Setenv("HF_TOKEN", "")
	refused(q, "or is private; check the name, or set HF_TOKEN")
	t.Setenv("HF_TOKEN", fakehub.ReadToken)
	h.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		if !strings.Contains(r.URL.Path, "/resolve/") {
			serve.ServeHTTP(w, r)
			return
		}
		w.Header().Set("X-Error-Code", "GatedRepo")
		w.WriteHeader(http.StatusForbidden)
	})
	refused(q, "is gated; accept its terms at "+h.URL+"/datasets/org/set")

	h.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		r.Header.Del("Range")
		serve.ServeHTTP(w, r)
	})
	if _, text := h.draw(q); !strings.Contains(text, "a.parquet") {
		t.Errorf("without ranges: %s", text)
	}
	h.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
	if sample, _ := h.draw(q); !strings.Contains(fmt.Sprint(sample.Notes), "the cached commit is used") {
		t.Errorf("in an outage: %v", sample.Notes)
	}
}
