package scenarios

import (
	"slices"
	"strings"
	"testing"
)

func reload(t *testing.T, s *Scenario) *Scenario {
	t.Helper()
	text, err := s.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return mustLoad(t, save(t, string(text)))
}

func TestMarshalReadsBack(t *testing.T) {
	for _, source := range append(Shipped(), "testdata/cluster.yaml") {
		s := mustLoad(t, source)
		for _, s := range append(mustExpand(t, s), s) {
			same(t, reload(t, s), s)
		}
	}
}

func TestSecrets(t *testing.T) {
	s := mustLoad(t, save(t, `model: m
deploy:
  target: kserve
  url: "https://me:hush%2F01@{service}.example.com/v1?api-version=keep01&api_key=hush02"
  args: [--api-key, hush03, hush04, --hf-token=hush05, --max-tokens, keep02, --tokenizer, keep03, --api-key-file=keep04,
    --no-auth, keep05, -e, HF_TOKEN=hush06, "--env=MY_SECRET=hush07", -H, "Authorization: Bearer hush08",
    'serve --port keep06 --password hush09', '{"hf_token": "hush10", "eos_token": "keep07"}']
  env: {AWS_SECRET_ACCESS_KEY: hush11, HTTPS_PROXY: "http://hush12@proxy", MAX_TOKENS: keep08, HF_HUB_DISABLE_IMPLICIT_TOKEN: keep09}
  gpus: [{card: a100, set: {deploy.env.HF_TOKEN: hush13}}]
  kubernetes:
    tolerations: [{key: keep10}]
    patch: {env: [{name: API_KEY, value: hush14}, {name: A, value: keep11}], args: [--token, hush15], secretKeyRef: {key: keep12}}
variants: {a: {deploy.args: [--api-key=hush16]}}
workload: {headers: {Authorization: Bearer hush17, X-Api-Key: hush18, Cookie: hush19, X-Team: keep13}}`))
	before := s.clone()
	text, err := s.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(text), "hush") || strings.Count(string(text), "keep") != 13 {
		t.Errorf("redacted wrongly:\n%s", text)
	}
	secrets := s.Secrets()
	for _, number := range strings.Fields("/01 %2F01 02 03 04 05 06 07 08 09 10 11 12 13 14 15 16 17 18 19") {
		if !slices.Contains(secrets, "hush"+number) {
			t.Errorf("hush%s is not in %q", number, secrets)
		}
	}
	if strings.Contains(strings.Join(secrets, " "), "keep") {
		t.Errorf("public values are in %q", secrets)
	}
	same(t, s, before)
	same(t, reload(t, s).Secrets(), []string(nil))
}
