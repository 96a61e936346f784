package kube

import "testing"

func TestSecretsOfAPatchGoToTheSecret(t *testing.T) {
	for _, target := range []string{TargetKServe, TargetKubernetes} {
		server := engine(target, "")
		server.Patch = parsed(t, `{spec: {containers: [{name: server, env: [{name: DB, value: "pg://me:hush$$one@$(HOST)"}]},
  {name: proxy, image: p, args: [--api-key=hush-two, --port, "1"]}]}}`)
		containers := renderedPod(t, newRun(), server)["containers"].([]any)
		source := func(key string) string {
			return "{name: " + key + ", valueFrom: {secretKeyRef: {name: demo-v1-env, key: " + key + "}}}"
		}
		hasFields(t, containers[0], `{env: [`+source("BENCH_PATCH_SECRET_0")+`, {name: DB, value: "$(BENCH_PATCH_SECRET_0)$(HOST)"}]}`)
		hasFields(t, containers[1], `{env: [`+source("BENCH_PATCH_SECRET_1")+`], args: ["--api-key=$(BENCH_PATCH_SECRET_1)", --port, "1"]}`)

		plan, err := planServer(newRun(), server)
		must(t, err)
		stored, _ := plan.manifests[0].body["stringData"].(map[string]string)
		if stored["BENCH_PATCH_SECRET_0"] != "pg://me:hush$one@" || stored["BENCH_PATCH_SECRET_1"] != "hush-two" {
			t.Errorf("%s: the Secret holds %v", target, stored)
		}
	}
}
