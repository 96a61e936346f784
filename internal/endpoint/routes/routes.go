// Package routes owns the spellings of a server's URL, so that requests and scrapes find the same server.
package routes

import "strings"

// Prefixes takes the path of a server's root, its /v1, or a whole route pasted from its docs. root
// precedes server-wide routes such as /tokenize and /metrics, and api precedes the OpenAI routes.
func Prefixes(path string) (root, api string) {
	path = strings.TrimRight(path, "/")
	if models := strings.LastIndex(path, "/models/"); models >= 0 && strings.HasSuffix(path, ":predict") {
		path = path[:models]
	}
	if path == "/rerank" {
		path = "" // engines serve it at the root too, and list their models only under /v1
	}
	api = strings.TrimSuffix(path, "/v1") + "/v1"
	for _, route := range []string{"/chat/completions", "/completions", "/embeddings", "/rerank", "/responses", "/messages", "/models"} {
		if prefix, found := strings.CutSuffix(path, route); found {
			api = prefix
			break
		}
	}
	return strings.TrimSuffix(api, "/v1"), api
}

// Bare is the other place where the OpenAI routes can be: right under a path such as /api/v3, with no /v1 between.
func Bare(path string) string {
	_, api := Prefixes(path)
	if strings.HasPrefix(path, api) {
		return api
	}
	return strings.TrimSuffix(api, "/v1")
}
