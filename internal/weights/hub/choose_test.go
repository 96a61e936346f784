package hub

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

func TestChosenFiles(t *testing.T) {
	const (
		index  = `{"weight_map":{"a":"s1.safetensors","b":"s2.safetensors","c":"s1.safetensors"}}`
		quants = "m-BF16.gguf m-F16.gguf m-Q4_K_M.gguf m-Q4_K_S.gguf mmproj-F16.gguf Q8_0/m-00001-of-00002.gguf Q8_0/m-00002-of-00002.gguf"
	)
	for name, test := range map[string]struct {
		files, choice, want, refusal string
		mark                         error
	}{
		"by the index": {
			files: "config.json tokenizer.json chat_template.jinja model.safetensors.index.json s1.safetensors s2.safetensors " +
				"s3.safetensors consolidated.safetensors params.json original/config.json onnx/model.onnx pytorch_model.bin " +
				"trainer_state.json adapter_config.json train.py m.gguf",
			want: "chat_template.jinja config.json model.safetensors.index.json s1.safetensors s2.safetensors tokenizer.json",
		},
		"custom code": {
			files: "config.json model.safetensors modeling_x.py rope.py demo/app.py ops/__init__.py",
			want:  "config.json model.safetensors modeling_x.py ops/__init__.py rope.py",
		},
		"licence": {
			files: "config.json model.safetensors LICENSE.txt USE_POLICY.md README.md original/LICENSE",
			want:  "LICENSE.txt USE_POLICY.md config.json model.safetensors",
		},
		"single GGUF":    {files: "config.json m.gguf mmproj.gguf imatrix.gguf pytorch_model.bin", want: "m.gguf"},
		"by quant":       {files: quants, choice: ":q4_k_m", want: "m-Q4_K_M.gguf"},
		"F16, not BF16":  {files: quants, choice: ":f16", want: "m-F16.gguf"},
		"by file":        {files: quants, choice: ":m-BF16.gguf", want: "m-BF16.gguf"},
		"split":          {files: quants, choice: ":Q8_0", want: "Q8_0/m-00001-of-00002.gguf Q8_0/m-00002-of-00002.gguf"},
		"GGUF preferred": {files: "config.json model.safetensors m.q8_0.gguf", choice: ":Q8_0", want: "m.q8_0.gguf"},
		"several":        {files: quants, refusal: "m-BF16.gguf, m-F16.gguf, m-Q4_K_M.gguf, m-Q4_K_S.gguf;", mark: failure.ErrInput},
		"half a quant":   {files: quants, choice: ":Q4_K", refusal: `no GGUF file for "Q4_K"`, mark: failure.ErrInput},
		"no GGUF":        {files: "config.json model.safetensors", choice: ":Q8_0", refusal: "leave out", mark: failure.ErrInput},
		"lost part":      {files: "m-00001-of-00002.gguf", refusal: "1 of the 2 parts"},
		"lost shard":     {files: "config.json model.safetensors.index.json s1.safetensors", refusal: "lacks s2.safetensors"},
		"pickles":        {files: "config.json pytorch_model.bin", refusal: "only pickled"},
		"adapter":        {files: "adapter_config.json adapter_model.safetensors", refusal: "merge it"},
		"native Mistral": {files: "params.json consolidated.safetensors", refusal: "native format"},
		"no config":      {files: "model.safetensors", refusal: "no config.json"},
		"no weights":     {files: "README.md", refusal: "holds a model's weights"},
	} {
		t.Run(name, func(t *testing.T) {
			hub := &fakeHub{commit: firstCommit, files: map[string]string{}}
			for file := range strings.FieldsSeq(test.files) {
				hub.files[file] = index
			}
			snapshot, err := hub.overSocket(t).Resolve(t.Context(), testRepo+test.choice, "")
			if test.refusal != "" {
				wantError(t, err, test.mark, test.refusal)
				return
			}
			must(t, err)
			must(t, snapshot.Fetch(t.Context(), nil))
			var got []string
			for _, file := range snapshot.Files {
				got = append(got, file.Path)
				wantContent(t, index, snapshot.Dir, file.Path)
			}
			if strings.Join(got, " ") != test.want {
				t.Errorf("chose %s, want %s", got, test.want)
			}
			wantGGUF := ""
			if strings.HasSuffix(test.want, ".gguf") {
				wantGGUF = filepath.Join(snapshot.Dir, strings.Fields(test.want)[0])
			}
			if snapshot.GGUF != wantGGUF {
				t.Errorf("GGUF is %q, want %q", snapshot.GGUF, wantGGUF)
			}
		})
	}
}

func TestCodeThatOnlyAutoMapNamesIsFetched(t *testing.T) {
	hub := &fakeHub{commit: firstCommit, files: map[string]string{"config.json": `{"auto_map":{"AutoModel":"net.Net"}}`, "model.safetensors": "w", "net.py": "pass"}}
	wantContent(t, "pass", fetch(t, hub.overSocket(t)).Dir, "net.py")
}

func TestGGUFFilesOfOneNameHaveTheirOwnIDs(t *testing.T) {
	client := (&fakeHub{commit: firstCommit, files: map[string]string{"base/f16.gguf": "a", "chat/f16.gguf": "b"}}).overSocket(t)
	for _, file := range []string{"base/f16.gguf", "chat/f16.gguf"} {
		snapshot, err := client.Resolve(t.Context(), testRepo+":"+file, "")
		must(t, err)
		if got, want := snapshot.ID(), testRepo+"@"+firstCommit+"/"+file; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzIndexNamesStayInTheFolder(f *testing.F) {
	for _, name := range []string{"a.safetensors", "../a.safetensors", "/a.safetensors", "a.bin"} {
		f.Add([]byte(`{"weight_map":{"w":"` + name + `"}}`))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		names, _ := parseIndex(content)
		for _, name := range names {
			if !filepath.IsLocal(name) || filepath.Ext(name) != ".safetensors" {
				t.Errorf("accepted %q", name)
			}
		}
	})
}

func FuzzGGUFChoiceIsWholeOrRefused(f *testing.F) {
	f.Add("m-Q4_0-00001-of-00002.gguf", "m-Q4_0-00002-of-00002.gguf", "q4_0")
	f.Add("a(.gguf", "b.GGUF", "a(")
	f.Fuzz(func(t *testing.T, first, second, choice string) {
		if !transfer.SafePath(choice) {
			t.Skip()
		}
		parts, err := chooseGGUF(testRepo, []File{{Path: first}, {Path: second}}, choice)
		if (err == nil) == (len(parts) == 0) {
			t.Errorf("got %v and %v", parts, err)
		}
	})
}
