package s3

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed"
)

func TestBorrowerFollowsTheLendersRenewals(t *testing.T) {
	var issued atomic.Int64
	var signedBy atomic.Value
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			signedBy.Store(r.Header.Get("Authorization") + " " + r.Header.Get("X-Amz-Security-Token"))
			return
		}
		// Keys with a minute left are due at once.
		fmt.Fprintf(w, `{"AccessKeyId":"KEY%d","SecretAccessKey":"s","Token":"token%[1]d","Expiration":%q}`,
			issued.Add(1), time.Now().Add(time.Minute).UTC().Format(time.RFC3339))
	})
	newHome(t, nil)
	testbed.Setenv(t, []string{"AWS_ENDPOINT_URL=" + url, "AWS_REGION=us-east-1", "AWS_CONTAINER_CREDENTIALS_FULL_URI=" + url + "/keys"})
	lender := mustClient(t)
	var loans []map[string]string
	for range 2 {
		loan, err := lender.Keys(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		loans = append(loans, loan)
	}

	for name, value := range loans[0] {
		t.Setenv(name, value)
	}
	file := filepath.Join(t.TempDir(), "keys")
	t.Setenv("BENCH_S3_KEYS_FILE", file)
	borrower := mustClient(t)
	for i, loan := range loans {
		if err := os.WriteFile(file, []byte(loan["BENCH_S3_KEYS"]), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := borrower.Put(t.Context(), "a", []byte("a")); err != nil {
			t.Fatal(err)
		}
		if got := signedBy.Load().(string); !strings.Contains(got, fmt.Sprintf("=KEY%d/", i+1)) || !strings.HasSuffix(got, fmt.Sprint(" token", i+1)) {
			t.Errorf("request %d was signed with %s", i+1, got)
		}
	}
}
