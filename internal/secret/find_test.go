package secret

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// Each line is a command's words, parted by |. What is between « and » must be hidden, and all else must stay.
var commands = []string{
	// Settings from the manuals of vLLM, SGLang, llama.cpp and docker.
	"vllm|serve|Qwen/Qwen3-8B|--max-num-seqs|64|--kv-cache-dtype|fp8_e4m3|--max-model-len=40960|--gpu-memory-utilization|0.92|--enforce-eager",
	"vllm|--tool-call-parser|qwen3_coder|--quantization|awq_marlin|--tokenizer|mistralai/Mistral-Small-3.1|--chat-template|./tool.jinja|-O3|-tp|2",
	`vllm|--speculative-config|{"model": "org/draft-1B", "num_speculative_tokens": 5}|--limit-mm-per-prompt|image=4,video=0|--seed|123456789`,
	"vllm|--revision|a10cc1512eabd3dde888204e902eca88bddb4951|--trust-remote-code|--cuda-graph-sizes|1|2|4|--api-key-file=/etc/keys.txt",
	"python3|-m|sglang.launch_server|--attention-backend|fa3|--schedule-policy|lpm|--mem-fraction-static|0.85|--port|{port}|--host|0.0.0.0",
	".venv/bin/llama-server|-m|{model}|-ngl|99|-ctk|q8_0|-c|32768|-fa|on|--no-auth|--threads|4",
	"docker|run|--rm|--gpus|all|--shm-size|16g|-v|/data/hub:/root/.cache:ro|-e|VLLM_ATTENTION_BACKEND=FLASH_ATTN|vllm/vllm-openai:v0.35.0",
	"env|PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True|CUDA_VISIBLE_DEVICES=0,1|VLLM_ALL2ALL_BACKEND=pplx|NCCL_DEBUG=INFO|./serve.sh",
	"python|gptq.py|{input}|{output}/model.gguf|--bits|4|--scheme|W4A16",
	`vllm|--long-prefill-token-threshold|2048|--prefix-caching-hash-algo|sha256_cbor|--mamba-cache-mode|align|--hf-overrides|{"sliding_window": 20480}`,
	`vllm|--kv-transfer-config|{"kv_connector":"LMCacheConnectorV1","kv_role":"kv_both"}|--compilation-config|{"custom_ops":["+rms_norm","-quant_fp8"]}`,
	"env|NCCL_BUFFSIZE=8388608|CUDA_DEVICE_ORDER=PCI_BUS_ID|sglang|--load-balance-method|round_robin|--speculative-token-map|./map.pt",
	// Unknown flags.
	"x|--peer|«https://x7Kq2Lm9Zp4w.tunnel.example»|--other|https://cache-2.eu.example:8443",
	"x|--new-knob|128|--other=0.25|--kind|auto|--window|30s|--big|131072|--tag|v2|--peer|http://cache:6379",
	"x|--mode|«swordfish»|--user|«corp/me:Passw0rd»|--id=«48213977»|--card|«1234-5678-9012»|«tigerlily»|«-phunter2»|«c2VjcmV0IGtleQ==»",
	// Under a credential's name, nothing is a setting.
	"x|--api-token|«4821»|--password|«auto»|--api-key|«-abc»|«sk-second»|--hf-token=«/wJalr»|--secret|«a=b»|--api-key|${KEY}",
	"x|--opts|a=«b,api-key=KEY»|-H|«X-Custom: KEY»|-e|NOTE=«tigerlily»|--env=DB=«pg://me:pw@db/x»|--model|«x7Kq2Lm9Zp4w»",
	`x|--config|{"note": "«tiger\"lily»", "api_token": «4821», "eos_token": "</s>", "k": [3, "«swordfish»"]}`,
	`sh|-c|exec vllm serve --max-num-seqs 64 --api-key '«a b»' && curl -H "«X-Custom: KEY»" --port {port}; «tigerlily»`,
	"x|--url|«http://me:pw@»{host}:{port}«/hook»|--path|«/wJalrXUtnFEMI/K7MDENG/bPxRfiCY9»|--phrase|«one two -x»",
}

func TestOnlyWhatIsKnownToBeHarmlessIsShown(t *testing.T) {
	for _, marked := range commands {
		words := strings.Split(strings.NewReplacer("«", "", "»", "").Replace(marked), "|")
		f := Finder{StandIn: func(text string) string { return "«" + text + "»" }}
		if got := strings.Join(f.Command(words), "|"); got != marked {
			t.Errorf("got  %s\nwant %s", got, marked)
		}
		public := new(Finder).Command(words)
		if again := new(Finder).Command(public); !slices.Equal(again, public) && !strings.Contains(marked, "api_token") {
			t.Errorf("%q became %q when hidden again", public, again)
		}
	}
}

func TestURLsKeepTheirPlace(t *testing.T) {
	for _, marked := range []string{
		"https://«me:p@ss/word»@host:8/v1?api-version=2024-10-21&t=«4821»&«bare0key»#«tigerlily»",
		"http://«token»@{service}.example/v1?stream=true", "http://exporter:9400/metrics#0,1", "https://host/models/llama@v2",
		"https://host/«3fa9c27b1e»/v1", "https://host/«bot42:x7Kq2Lm9Zp4w»/v1beta1/models/Qwen2.5-7B-Instruct:predict", "https://host/«x7Kq2%2BLm9Zp4w»/Mixtral-8x7B-v0.1",
		"https://host/«x7Kq2Lm9Zp4w8Rt5»/deployments/gpt-4o-mini-2024-07-18/v1",
	} {
		f := Finder{StandIn: func(text string) string { return "«" + text + "»" }}
		if got := f.URL(strings.NewReplacer("«", "", "»", "").Replace(marked)); got != marked {
			t.Errorf("got  %s\nwant %s", got, marked)
		}
	}
}

func TestStandardFieldsDoNotShelterAKey(t *testing.T) {
	for _, c := range []struct{ key, marked string }{
		{headersKey, "Accept: text/event-stream, application/json;q=0.9\nCache-Control: max-age=0"},
		{headersKey, "Accept: «text/plain; key=tigerlily»\nOpenAI-Beta: «x7Kq2Lm9Zp4w»"},
		{PatchKey, "httpGet: {path: «/ready/x7Kq2Lm9Zp4w»}\nhostPath: {path: /mnt/nvme0/models}\nitems: [{path: config.json}]"},
	} {
		f := Finder{StandIn: func(text string) string { return "«" + text + "»" }}
		if got := f.ScenarioText(c.key, strings.NewReplacer("«", "", "»", "").Replace(c.marked)); got != c.marked {
			t.Errorf("got  %s\nwant %s", got, c.marked)
		}
	}
}

func TestEchoesInAnotherCaseOrAfterBearerAreHidden(t *testing.T) {
	set := NewSet(Keys("DeadBeef01", "7731")...)
	got := set.Hide("no key deadbeef01 or DEADBEEF01 in Bearer 7731; 7731 requests")
	if want := "no key REDACTED or REDACTED in Bearer REDACTED; 7731 requests"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestExpand(t *testing.T) {
	lookup := func(name string) string { return map[string]string{"KEY": "k${X}\n"}[name] }
	for text, want := range map[string]string{
		"Bearer ${KEY}": "Bearer k${X}", "Bearer $KEY": "Bearer k${X}", "a$${KEY} 5$ pa$SWORD $2b$": "a${KEY} 5$ pa$SWORD $2b$",
		"${OTHER}": "OTHER, which is not set", "$OTHER": "OTHER, which is not set", "${{ secrets.KEY }}": "names no variable", "${KEY:-x}": "names no variable",
	} {
		if got, err := Expand(text, lookup); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %q, %v; want %s", text, got, err, want)
		}
	}
}

func TestOpenAIKeyGoesOnlyWhereItIsMeantTo(t *testing.T) {
	env := map[string]string{"OPENAI_API_KEY": "openai", "BENCH_API_KEY": "bench", "OPENAI_BASE_URL": "https://Gateway.example/v1"}
	for want, addresses := range map[string]string{
		"openai": "http://localhost:8000 http://127.0.0.1 https://127.8.9.1:1/v1 http://[::1]:8000 https://api.openai.com/v1 https://API.openai.com:443 https://gateway.example:443/other",
		"bench": "http://api.openai.com https://api.openai.com:8443 https://api.openai.com.evil.example https://api.openai.com@evil.example https://evil.example/api.openai.com " +
			"http://gateway.example https://gateway.example:444 https://a.gateway.example http://localhost.evil.example http://127.0.0.1.evil.example http://10.0.0.1 http://0.0.0.0:8000 ://",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := KeyFor(address, func(name string) string { return env[name] }); got.Value != want || got.Variable != strings.ToUpper(want)+"_API_KEY" {
				t.Errorf("%s gets %+v, want %s", address, got, want)
			}
		}
	}
	only := func(name string) func(string) string {
		return func(asked string) string { return map[string]string{name: "key"}[asked] }
	}
	got := fmt.Sprint(KeyFor("http://gpu:8000", only("OPENAI_API_KEY")), KeyFor("http://localhost", only("BENCH_API_KEY")), KeyFor("", only("OPENAI_API_KEY")))
	if want := "{ BENCH_API_KEY true} {key BENCH_API_KEY false} { BENCH_API_KEY true}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// The digests are those of: printf '["4821"]' | openssl dgst -sha256 -hmac KEY
func TestFingerprintsDependOnTheirKey(t *testing.T) {
	t.Setenv(FingerprintKeyVariable, "0123456789abcdef0123456789abcdef")
	one, other := Fingerprint("4821"), Fingerprint("4822")
	if one != "ad12fdb1-c47bc0ae3962" || one == other || !Comparable(one, other) {
		t.Errorf("got %s and %s", one, other)
	}
	t.Setenv(FingerprintKeyVariable, "fedcba9876543210fedcba9876543210")
	if elsewhere := Fingerprint("4821"); Comparable(one, elsewhere) || elsewhere[9:] == one[9:] {
		t.Errorf("another key gave %s for %s", elsewhere, one)
	}
	if t.Setenv(FingerprintKeyVariable, "nightly"); CheckFingerprintKey() == nil {
		t.Error("a key that can be guessed was accepted")
	}
}
