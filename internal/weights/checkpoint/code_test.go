package checkpoint

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCompanionsHoldTheCodeThatTheModelImports(t *testing.T) {
	dir := files{
		"config.json":           `{"auto_map": {"AutoModel": "net.Net", "AutoConfig": "org/other--train.Config", "Odd": "../escape.Up"}, "limit": Infinity}`,
		"tokenizer_config.json": `{"auto_map": {"AutoTokenizer": ["words.Slow", null]}}`,
		"net.py":                "import private\nfrom .rope import turn\ndef f():\n    from . import (\n        norms as n,\n        gates)\nfrom .ops.fast import kernel\nfrom ..escape import x\n",
		"rope.py":               "from .net import Net\r\nfrom .tables import SINES  # a cycle, and a second step\r\n",
		"words.py":              "", "norms.py": "", "gates.py": "", "tables.py": "", "private.py": "", "train.py": "",
	}.write(t)
	if err := os.Rename(files{"__init__.py": "", "fast.py": "", "unused.py": ""}.write(t), filepath.Join(dir, "ops")); err != nil {
		t.Fatal(err)
	}
	names, err := Companions(dir)
	const want = "config.json gates.py net.py norms.py ops/__init__.py ops/fast.py rope.py tables.py tokenizer_config.json words.py"
	if got := strings.Join(names, " "); err != nil || got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}
