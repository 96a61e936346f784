package scenarios

import (
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/secret"
)

func TestSecrets(t *testing.T) {
	s := mustLoad(t, save(t, `model: m
deploy:
  target: kserve
  url: "https://me:hush%2F01@{service}.example.com/v1?api-version=keep01&t=hush02"
  args: [--api-key, hush03, hush04, --note=hush05, --tokenizer, org/keep02, "a=b,api-key=hush06", --max-num-seqs, 64]
  env: {HF_TOKEN_READ: hush07, HTTPS_PROXY: "me:hush08@proxy", STORE: ";AccountKey=hush09", VLLM_ATTENTION_BACKEND: keep03}
  gpus: [{card: a100, set: {deploy.env.NOTE: hush10}}]
  kubernetes:
    tolerations: [{key: keep04}]
    patch:
      metadata: {annotations: {note: hush11}}
      spec:
        volumes: [{name: keep05, csi: {driver: keep06, volumeAttributes: {secretAccessKey: hush12, name: hush13}}}]
        containers:
        - name: server
          env: [{name: A, value: hush14}, {name: B, valueFrom: {secretKeyRef: {name: keep07, key: keep08}}}]
          readinessProbe: {exec: {command: [curl, -H, "X-Custom: hush15"]}, httpGet: {httpHeaders: [{name: X, value: hush16}]}}
variants: {a: {deploy.args: [--api-key=hush17]}}
workload:
  headers: {Authorization: Bearer hush18, X-Team: hush19, Accept: keep09, X-Key: "${keep10}"}
  extra_body: {api_token: 4821, user: hush20, temperature: 0.7, guided_regex: keep11, tools: [{function: {name: keep12}, server_url: hush21}]}`))
	before := s.clone()
	marshalled, err := s.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	text := string(marshalled)
	if strings.Contains(text, "hush") || strings.Contains(text, "4821") || strings.Count(text, "keep") != 12 || !strings.Contains(text, "temperature: 0.7") {
		t.Errorf("hidden wrongly:\n%s", text)
	}
	var secrets []string
	for _, hidden := range s.Hidden() {
		secrets = append(secrets, secret.Value(hidden).Parts()...)
	}
	for _, number := range strings.Fields("/01 %2F01 02 03 04 05 06 07 08 09 10 11 12 13 14 15 16 17 18 19 20 21") {
		if !slices.Contains(secrets, "hush"+number) {
			t.Errorf("hush%s is not in %q", number, secrets)
		}
	}
	same(t, s, before)
	same(t, len(reload(t, s).Hidden()), 0)
}
