package loadgen_test

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/loadgen"
)

func TestChatsAreCountedOnLlamaCppsRoutesOnceTheyAreKnown(t *testing.T) {
	var asked []string
	client := newClient(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked = append(asked, r.URL.Path)
		var question struct{ Content string }
		_ = json.NewDecoder(r.Body).Decode(&question)
		_ = json.NewEncoder(w).Encode(map[string]any{"prompt": "<user> hi <bot>", "tokens": strings.Fields(question.Content)})
	}), loadgen.Options{API: loadgen.Chat})
	for range 2 {
		if n, err := client.CountTokens(t.Context(), loadgen.Request{Prompt: "hi"}); n != 3 || err != nil {
			t.Errorf("%d tokens, error %v", n, err)
		}
	}
	if want := []string{"/tokenize", "/apply-template", "/tokenize", "/apply-template", "/tokenize"}; !slices.Equal(asked, want) {
		t.Errorf("asked %q, want %q", asked, want)
	}
}

func TestARefusedChatGivesTheTokenizersReason(t *testing.T) {
	routes := http.NewServeMux()
	routes.HandleFunc("/tokenize", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"error": {"message": "roles must alternate"}}`)
	})
	_, err := newClient(t, routes, loadgen.Options{API: loadgen.Chat}).CountTokens(t.Context(), loadgen.Request{Prompt: "hi"})
	if err == nil || err.Error() != "HTTP 400: roles must alternate" {
		t.Errorf("error = %v", err)
	}
}
