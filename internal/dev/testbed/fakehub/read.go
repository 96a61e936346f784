package fakehub

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (h *Hub) info(w http.ResponseWriter, v visit) {
	siblings := []fields{}
	for _, path := range slices.Sorted(maps.Keys(v.repo.commits[v.commit])) {
		siblings = append(siblings, fields{"rfilename": path})
	}
	reply(w, fields{"id": v.name, "sha": v.commit, "private": v.repo.private, "siblings": siblings})
}

// blob returns what git holds for a file: its content, or a pointer to storage.
func (f file) blob() []byte {
	if !f.large {
		return f.content
	}
	return fmt.Appendf(nil, "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", sha256Of(f.content), len(f.content))
}

func (f file) blobID() string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(f.blob()), f.blob())))
}

func (h *Hub) list(w http.ResponseWriter, v visit) {
	files := v.repo.commits[v.commit]
	entries := []fields{}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		file := files[path]
		entry := fields{"type": "file", "path": path, "size": len(file.content), "oid": file.blobID()}
		if file.large {
			entry["lfs"] = fields{"oid": sha256Of(file.content), "size": len(file.content), "pointerSize": len(file.blob())}
		}
		entries = append(entries, entry)
	}
	reply(w, entries)
}

func (h *Hub) resolve(w http.ResponseWriter, v visit) {
	w.Header().Set("X-Repo-Commit", v.commit)
	switch file, found := v.repo.commits[v.commit][v.PathValue("path")]; {
	case !found:
		refuse(w, http.StatusNotFound, "EntryNotFound")
	case file.large:
		oid := sha256Of(file.content)
		w.Header().Set("X-Linked-Etag", strconv.Quote(oid))
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(file.content)))
		http.Redirect(w, v.Request, h.signedAddress(oid), http.StatusFound)
	default:
		w.Header().Set("ETag", strconv.Quote(file.blobID()))
		http.ServeContent(w, v.Request, "", time.Time{}, bytes.NewReader(file.content))
	}
}

// signedAddress has another host name than the Hub's, since huggingface_hub takes another port for the same host.
func (h *Hub) signedAddress(oid string) string {
	return strings.Replace(h.storage.URL, "127.0.0.1", "localhost", 1) + "/" + oid + "?" + signature
}

func (h *Hub) getObject(w http.ResponseWriter, r *http.Request) {
	h.mutex.Lock()
	content, found := h.objects[r.PathValue("oid")]
	h.mutex.Unlock()
	if !found {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("ETag", strconv.Quote(r.PathValue("oid")))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}
