package kube

import (
	"bytes"
	"maps"

	"sigs.k8s.io/yaml"
)

// Render returns what a run would create, as YAML documents. It uses no network,
// and every secret's value reads REDACTED.
func Render(run Run, server Server, tasks ...Task) ([]byte, error) {
	server.public = true
	all, err := allManifests(run, server, tasks)
	if err != nil {
		return nil, err
	}
	var documents [][]byte
	for _, m := range all {
		document, err := yaml.Marshal(m.redacted().body)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

func allManifests(run Run, server Server, tasks []Task) ([]manifest, error) {
	if err := checkName(run.Name); err != nil {
		return nil, err
	}
	all := []manifest{claimManifest(run), deadlineManifest(run, usualPace.lease)}
	if len(run.Credentials) > 0 {
		all = append(all, credentialsSecret(run))
	}
	if run.Runner.Image == "" && (server.Weights.NeedRunner() || len(tasks) > 0) {
		all = append(all, runnerSecret(run, ""))
	}
	serving, err := planServer(run, server)
	if err != nil {
		return nil, err
	}
	all = append(all, serving.manifests...)
	for _, task := range tasks {
		plan, err := planTask(run, task)
		if err != nil {
			return nil, err
		}
		all = append(all, plan.manifests...)
	}
	return all, nil
}

func (m manifest) redacted() manifest {
	values, ok := m.body["stringData"].(map[string]string)
	if !ok {
		return m
	}
	hidden := map[string]string{}
	for key := range values {
		hidden[key] = "REDACTED"
	}
	m.body = maps.Clone(m.body)
	m.body["stringData"] = hidden
	return m
}
