package remote

import (
	"bytes"
	"encoding/json"
	"net"
	"net/rpc"
	"os"
	"path/filepath"
	"testing"

	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// mirrorHere serves the current folder as the host's.
func mirrorHere(t *testing.T) *mirror {
	t.Chdir(t.TempDir())
	near, far := net.Pipe()
	t.Cleanup(func() { near.Close() })
	server := rpc.NewServer()
	reporter := progress.New(progress.Unseen{}, "", secret.NewSet())
	run, err := runstore.Create(t.TempDir(), results.Record{ModelRepo: "m"}, reporter)
	if err != nil || server.Register(Service{}) != nil {
		t.Fatal(err)
	}
	t.Cleanup(run.Unlock)
	go server.ServeConn(far)
	link := newLink(scenarios.SSH{}, false, reporter)
	link.current, link.root = &connection{Client: rpc.NewClient(near)}, "/there"
	return &mirror{link: link, folder: "runs/id/run", run: run}
}

func put(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := (Service{}).Post(Piece{Path: path, Data: data}, nil); err != nil {
		t.Fatal(err)
	}
}

func (m *mirror) expect(t *testing.T, files map[string][]byte) {
	t.Helper()
	if err := m.pull(t.Context()); err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, err := os.ReadFile(m.run.Path(name)); !bytes.Equal(got, want) || (want == nil) != (err != nil) {
			t.Errorf("%s has %d bytes (%v), want %d", name, len(got), err, len(want))
		}
	}
}

func TestFilesComeHomeAsTheyGrowAreRenamedAndRewritten(t *testing.T) {
	m := mirrorHere(t)
	there := func(name string) string { return filepath.Join(m.folder, name) }
	record, _ := json.Marshal(m.run.Record)
	long := bytes.Repeat([]byte("a line\n"), pieceBytes/2)
	put(t, there("record.json"), record)
	put(t, there("scenario.yaml"), []byte("not the host's to write"))
	put(t, there("samples/batch-1.jsonl.partial"), long[:100])
	m.expect(t, map[string][]byte{"samples/batch-1.jsonl.partial": long[:100], "scenario.yaml": nil})

	os.Remove(there("samples/batch-1.jsonl.partial"))
	put(t, there("samples/batch-1.jsonl"), long)
	m.expect(t, map[string][]byte{"samples/batch-1.jsonl": long, "samples/batch-1.jsonl.partial": nil})

	other := append([]byte("another"), long...)
	put(t, there("samples/batch-1.jsonl"), other)
	m.expect(t, map[string][]byte{"samples/batch-1.jsonl": other})
}

func TestTheHostsRecordTakesNoTagOrVerdictFromOurs(t *testing.T) {
	m := mirrorHere(t)
	record, _ := json.Marshal(m.run.Record)
	put(t, m.folder+"/record.json", record)
	m.run.Record.Tags, m.run.Record.Gate = map[string]string{"good": "yes"}, &results.Verdict{Result: results.Pass}
	if m.expect(t, nil); m.recordStamp == "" || m.run.Record.Tags["good"] != "yes" || m.run.Record.Gate == nil {
		t.Errorf("tags %v, verdict %v", m.run.Record.Tags, m.run.Record.Gate)
	}
}

func TestAHalfSeededCopyTakesNothingFromHome(t *testing.T) {
	m := mirrorHere(t)
	whole := []byte("one\ntwo\n")
	put(t, m.run.Path("samples/batch-1.jsonl"), whole)
	put(t, m.folder+"/samples/batch-1.jsonl", whole[:5])
	m.expect(t, map[string][]byte{"samples/batch-1.jsonl": whole})
}

func TestAnUploadGoesOnAndMendsWhatIsDamaged(t *testing.T) {
	link, dir := mirrorHere(t).link, t.TempDir()
	weights := bytes.Repeat([]byte("0123456789"), pieceBytes/4)
	put(t, dir+"/w", weights)
	for name, had := range map[string][]byte{"part": weights[:999], "damaged": []byte("9876"), "long": append(weights, 'x')} {
		put(t, "files/"+name+"/w", had)
		err := link.upload(t.Context(), dir, []string{"w"}, "files/"+name, map[string]Entry{"w": {Size: int64(len(had))}})
		if got, _ := os.ReadFile("files/" + name + "/w"); err != nil || !bytes.Equal(got, weights) {
			t.Errorf("%s: %d bytes, %v", name, len(got), err)
		}
	}
}
