package hub

import (
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
)

type answering func(*http.Request) *http.Response

func (a answering) RoundTrip(r *http.Request) (*http.Response, error) { return a(r), nil }

func FuzzAnyAnswerGivesSafeFilesOrAnError(f *testing.F) {
	const listing = `[{"type":"file","path":"a/b.json","size":3,"oid":"0123456789012345678901234567890123456789"},{"type":"directory","path":"a"}]`
	f.Add(uint16(200), "Link", `<?cursor=1>; rel="next"`, listing)
	f.Add(uint16(200), "X-None", "", strings.Replace(listing, "a/b", "../b", 1))
	f.Add(uint16(429), "Ratelimit", `"api";r=0;t=12`, "")
	f.Add(uint16(503), "Retry-After", "99999999999", "<html>")
	f.Add(uint16(401), "X-Error-Code", "GatedRepo", `{"error":"no"}`)
	f.Fuzz(func(t *testing.T, status uint16, name, value, body string) {
		client := clientOf(t, "http://hub.test")
		client.http.Transport = answering(func(r *http.Request) *http.Response {
			header := http.Header{}
			if r.URL.RawQuery == "recursive=true" {
				header.Set(name, value)
			}
			return &http.Response{StatusCode: int(status), Header: header, Body: io.NopCloser(strings.NewReader(body)), Request: r}
		})
		synctest.Test(t, func(t *testing.T) {
			files, err := client.list(t.Context(), "org/m", "c")
			if err == nil && status != http.StatusOK {
				t.Errorf("status %d was taken for a listing", status)
			}
			for _, file := range files {
				if !filepath.IsLocal(file.Path) || !filepath.IsLocal(file.Hash) || file.Size < 0 {
					t.Errorf("accepted %+v", file)
				}
			}
		})
	})
}

func FuzzUploadPartsCoverTheFile(f *testing.F) {
	f.Add(`{"href":"h","header":{"chunk_size":"4","00001":"a","00002":"b"}}`, uint32(7))
	f.Add(`{"href":"h","header":{"chunk_size":1e30,"1":"a"}}`, uint32(1))
	f.Fuzz(func(t *testing.T, answer string, size uint32) {
		var action lfsAction
		if json.Unmarshal([]byte(answer), &action) != nil || size == 0 {
			return
		}
		addresses, partBytes, inParts := action.parts(int64(size))
		count, each := float64(len(addresses)), float64(partBytes)
		if count > 0 && (count*each < float64(size) || (count-1)*each >= float64(size) || inParts && slices.Contains(addresses, "")) {
			t.Errorf("%d bytes go to %q in parts of %d", size, addresses, partBytes)
		}
	})
}
