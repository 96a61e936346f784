package quantize

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/x448/float16"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/hub"
)

func TestRealModelAnswersAsInTransformers(t *testing.T) {
	testbed.LlamaServer(t)
	useEmptyCache(t)
	var want struct {
		answers
		Commit     string
		Chat       []object
		ChatPrompt string `json:"chat_prompt"`
	}
	readTestdata(t, "smollm2.json", &want)
	client, err := hub.FromEnvironment()
	must(t, err)
	snapshot, err := client.Resolve(t.Context(), testbed.RealModel, "")
	if err != nil {
		testbed.Missing(t, testbed.RealModel, "connect to the Hugging Face Hub: "+err.Error())
	}
	must(t, snapshot.Fetch(t.Context(), nil))
	t.Logf("the model is at %s; the expected answers are from %s", snapshot.Commit, want.Commit)

	url := checkAnswers(t, snapshot.Dir, want.answers)
	var got struct{ Prompt string }
	post(t, url+"/apply-template", object{"messages": want.Chat}, &got)
	if got.Prompt != want.ChatPrompt {
		t.Errorf("the chat template gives %q, want %q", got.Prompt, want.ChatPrompt)
	}
}

func TestTinyModelsAnswerAsInTransformers(t *testing.T) {
	testbed.LlamaServer(t)
	useEmptyCache(t)
	for _, m := range tinyModels(t) {
		t.Run(m.Name, func(t *testing.T) { checkAnswers(t, m.write(t), m.answers) })
	}
}

// checkAnswers serves the f16 conversion of a folder, and returns the server's URL.
func checkAnswers(t *testing.T, dir string, want answers) string {
	t.Helper()
	if len(want.Greedy) == 0 || len(want.Encodings) == 0 {
		t.Fatal("there are no expected answers")
	}
	file := convert(t, dir, "f16").Path
	for _, path := range []string{dir, file} {
		if info, err := checkpoint.Inspect(path); err != nil || info.Parameters != want.Parameters {
			t.Errorf("%s has %d parameters (%v), want %d", path, info.Parameters, err, want.Parameters)
		}
	}
	url := serve(t, file)
	for _, e := range want.Encodings {
		var got struct{ Tokens []int }
		post(t, url+"/tokenize", object{"content": e.Text, "add_special": true}, &got)
		if !slices.Equal(got.Tokens, e.IDs) {
			t.Errorf("tokens of %q:\n got %v\nwant %v", e.Text, got.Tokens, e.IDs)
		}
	}
	for _, g := range want.Greedy {
		var got struct {
			Content string
			Tokens  []int
			Steps   []struct{ Logprob float64 } `json:"completion_probabilities"`
		}
		post(t, url+"/completion", object{"prompt": g.Prompt, "n_predict": len(g.IDs), "temperature": 0,
			"cache_prompt": false, "return_tokens": true, "n_probs": 1}, &got)
		if got.Content != g.Text || !slices.Equal(got.Tokens, g.IDs) || len(got.Steps) != len(g.IDs) {
			t.Errorf("after %q:\n got %q %v\nwant %q %v", g.Prompt, got.Content, got.Tokens, g.Text, g.IDs)
			continue
		}
		// A slightly wrong model can pick the same tokens, but not with the same confidence.
		var worst float64
		for i, step := range got.Steps {
			worst = max(worst, math.Abs(step.Logprob-g.Logprobs[i]))
		}
		t.Logf("after %.30q: %d tokens, log-probabilities within %.4f", g.Prompt, len(g.IDs), worst)
		if worst > 0.03 {
			t.Errorf("after %q a log-probability is off by %.3f", g.Prompt, worst)
		}
	}
	return url
}

func TestQ8EqualsLlamaQuantize(t *testing.T) {
	program := testbed.Program(t, "llama-quantize", "run `make llama`")
	useEmptyCache(t)
	// llama-quantize starts from our f16 file, so the source is f16 too.
	m := tinyModels(t)[0]
	m.dtype = "F16"
	m.Config["intermediate_size"] = 8448 // several chunks a tensor
	for name, shape := range m.Shapes {
		if i := slices.Index(shape, 96); i >= 0 && strings.Contains(name, "mlp") {
			shape[i] = 8448
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	m.edit = func(_ string, values []float32) {
		for block := range slices.Chunk(values, q8BlockValues) {
			kind, scale := random.IntN(8), math.Ldexp(1, random.IntN(38)-26)
			for i := range block {
				switch kind {
				case 0:
					block[i] = float32(math.Copysign(0, random.NormFloat64()))
				case 1: // with 127 beside them, all ties
					block[i], block[0] = float32(random.IntN(254)-127)+0.5, 127
				default:
					block[i] = float16.Fromfloat32(float32(random.NormFloat64() * scale)).Float32()
				}
			}
		}
	}
	dir, theirs := m.write(t), filepath.Join(t.TempDir(), "theirs.gguf")
	if output, err := exec.CommandContext(t.Context(), program, convert(t, dir, "f16").Path, theirs, "q8_0", "1").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	ours := convert(t, dir, "q8_0").Path
	got, want := tensorBytes(t, ours), tensorBytes(t, theirs)
	if len(got) != len(want) || len(got) < len(m.Shapes) {
		t.Fatalf("%d tensors, and llama-quantize wrote %d", len(got), len(want))
	}
	for name := range want {
		if !bytes.Equal(got[name], want[name]) {
			t.Errorf("tensor %s differs", name)
		}
	}
	for _, path := range []string{ours, theirs} {
		if info, err := checkpoint.Inspect(path); err != nil || info.Quantization != "q8_0" {
			t.Errorf("Inspect(%s) = %+v, %v", path, info, err)
		}
	}
}

func tensorBytes(t *testing.T, path string) map[string][]byte {
	t.Helper()
	header, err := checkpoint.ReadGGUF(path)
	must(t, err)
	data, tensors := readFile(t, path), map[string][]byte{}
	for _, tensor := range header.Tensors {
		tensors[tensor.Name] = data[tensor.Offset : tensor.Offset+tensor.Size]
	}
	return tensors
}

// serve runs llama-server until the test ends. Its attention is in f32, as the
// reference's is, so that what differs is the file alone.
func serve(t *testing.T, model string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	must(t, listener.Close())
	var log bytes.Buffer
	server := exec.CommandContext(t.Context(), testbed.LlamaServer(t), "-m", model, "--host", host, "--port", port,
		"-c", "256", "-np", "1", "-t", "1", "-ngl", "0", "-fa", "off", "-ctk", "f32", "-ctv", "f32", "--no-warmup", "--offline")
	server.Stdout, server.Stderr = &log, &log
	must(t, server.Start())
	exited := make(chan struct{})
	go func() {
		_ = server.Wait()
		close(exited)
	}()
	t.Cleanup(func() { <-exited })
	url, deadline := "http://"+listener.Addr().String(), time.After(2*time.Minute)
	for {
		select {
		case <-exited:
			t.Fatalf("llama-server ended:\n%s", &log)
		case <-deadline:
			t.Fatal("llama-server did not become ready")
		case <-time.After(25 * time.Millisecond):
		}
		if reply, err := http.Get(url + "/health"); err == nil {
			reply.Body.Close()
			if reply.StatusCode == http.StatusOK {
				return url
			}
		}
	}
}

func post(t *testing.T, url string, request object, answer any) {
	t.Helper()
	reply, err := http.Post(url, "application/json", bytes.NewReader(marshal(t, request)))
	must(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s %s %v", url, reply.Status, body, err)
	}
	must(t, json.Unmarshal(body, answer))
}
