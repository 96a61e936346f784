package hub

import "testing"

func TestFetchOnlyTakesTheNamedFilesAndKeepsThem(t *testing.T) {
	hub := newFakeHub()
	client := hub.overSocket(t)
	snapshot, err := client.FetchOnly(t.Context(), testRepo, "", "config.json", "absent.json")
	must(t, err)
	wantContent(t, "hello\n", snapshot.Dir, "config.json")
	if others := len(hub.seen("tokenizer.json")) + len(hub.seen("model.safetensors")); others > 0 {
		t.Errorf("%d other files were asked for", others)
	}
	client.GoOffline()
	cached, err := client.FetchOnly(t.Context(), testRepo, "", "config.json")
	must(t, err)
	wantContent(t, "hello\n", cached.Dir, "config.json")
	_, err = client.FetchOnly(t.Context(), "org/other", "", "config.json")
	wantError(t, err, nil, "the cache has no config.json of org/other")
}
