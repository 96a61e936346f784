package hub

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/servebench/servebench/internal/dev/testbed"
)

func TestFetchFromTheRealHub(t *testing.T) {
	testbed.LlamaServer(t) // the model is worth downloading only where it can be served
	client, err := FromEnvironment()
	must(t, err)
	snapshot, err := client.Resolve(t.Context(), testbed.RealModel, "")
	must(t, err)
	must(t, snapshot.Fetch(t.Context(), nil))

	weights, err := os.Open(filepath.Join(snapshot.Dir, "model.safetensors"))
	must(t, err)
	defer weights.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, weights)
	must(t, err)
	const published = "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"
	if got := fmt.Sprintf("%x", sum.Sum(nil)); got != published {
		t.Errorf("the weights have SHA-256 %s, want %s", got, published)
	}
}
