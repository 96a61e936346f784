package fakehub

import (
	"cmp"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
)

const (
	lfsJSON      = "application/vnd.git-lfs+json"
	maxPreupload = 256
	sampleBytes  = 512
)

// decoded reads a request's JSON, or refuses the request.
func decoded(w http.ResponseWriter, r *http.Request, contentType string, into any) bool {
	if r.Header.Get("Content-Type") != contentType || json.NewDecoder(r.Body).Decode(into) != nil {
		refuse(w, http.StatusBadRequest, "BadRequest")
		return false
	}
	return true
}

func (h *Hub) create(w http.ResponseWriter, r *http.Request) {
	var request struct{ Name, Organization, Visibility string }
	if !decoded(w, r, "application/json", &request) || !mayWrite(w, r, cmp.Or(request.Organization, User)) {
		return
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	name := cmp.Or(request.Organization, User) + "/" + request.Name
	if h.repos[name] == nil {
		h.repos[name] = &repo{private: request.Visibility == "private", commits: map[string]tree{}}
		h.repos[name].advance(tree{".gitattributes": {content: []byte("*.safetensors filter=lfs diff=lfs merge=lfs -text\n")}})
	} else {
		w.WriteHeader(http.StatusConflict)
	}
	reply(w, fields{"url": h.URL + "/" + name, "name": name})
}

func preupload(w http.ResponseWriter, v visit) {
	var request struct {
		Files []struct {
			Path   string
			Size   int
			Sample []byte
		}
	}
	if !decoded(w, v.Request, "application/json", &request) {
		return
	}
	files := []fields{}
	for _, file := range request.Files {
		if len(request.Files) > maxPreupload || len(file.Sample) != min(file.Size, sampleBytes) {
			refuse(w, http.StatusBadRequest, "BadRequest")
			return
		}
		mode := "regular"
		if isLarge(file.Path, file.Size) {
			mode = "lfs"
		}
		files = append(files, fields{"path": file.Path, "uploadMode": mode, "shouldIgnore": false})
	}
	reply(w, fields{"files": files})
}

type object struct {
	OID  string
	Size int
}

func (h *Hub) batch(w http.ResponseWriter, v visit) {
	var request struct{ Objects []object }
	if !decoded(w, v.Request, lfsJSON, &request) {
		return
	}
	objects := []fields{}
	for _, wanted := range request.Objects {
		answer := fields{"oid": wanted.OID, "size": wanted.Size}
		if objects = append(objects, answer); h.objects[wanted.OID] != nil {
			continue
		}
		upload := fields{"href": h.signedAddress(wanted.OID)}
		if wanted.Size > PartBytes {
			header := fields{"chunk_size": strconv.Itoa(PartBytes)}
			for part := 1; (part-1)*PartBytes < wanted.Size; part++ {
				header[fmt.Sprintf("%05d", part)] = fmt.Sprintf("%s&partNumber=%d", h.signedAddress(wanted.OID), part)
			}
			upload = fields{"href": h.URL + "/api/complete_multipart?" + signature, "header": header}
		}
		answer["actions"] = fields{"upload": upload, "verify": fields{"href": h.URL + "/" + v.name + ".git/info/lfs/objects/verify"}}
	}
	reply(w, fields{"transfer": "basic", "objects": objects})
}

func (h *Hub) putObject(w http.ResponseWriter, r *http.Request) {
	content, err := io.ReadAll(r.Body)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.received += int64(len(content))
	etag := fmt.Sprintf(`"%x"`, md5.Sum(content))
	switch {
	case err == nil && r.URL.Query().Has("partNumber"):
		h.parts[etag] = content
	case err == nil && sha256Of(content) == r.PathValue("oid"):
		h.objects[r.PathValue("oid")] = content
	default:
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	w.Header().Set("ETag", etag)
}

func (h *Hub) complete(w http.ResponseWriter, r *http.Request) {
	var request struct {
		OID   string
		Parts []struct {
			PartNumber int
			ETag       string
		}
	}
	if !decoded(w, r, lfsJSON, &request) {
		return
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	var content []byte
	for i, part := range request.Parts {
		if part.PartNumber == i+1 {
			content = append(content, h.parts[part.ETag]...)
		}
	}
	if sha256Of(content) != request.OID {
		refuse(w, http.StatusBadRequest, "InvalidPart")
		return
	}
	h.objects[request.OID] = content
}

func (h *Hub) has(wanted object) bool {
	return h.objects[wanted.OID] != nil && len(h.objects[wanted.OID]) == wanted.Size
}

func (h *Hub) verify(w http.ResponseWriter, v visit) {
	var wanted object
	if decoded(w, v.Request, "application/json", &wanted) && !h.has(wanted) {
		refuse(w, http.StatusNotFound, "EntryNotFound")
	}
}

func (h *Hub) commit(w http.ResponseWriter, v visit) {
	next, summary := maps.Clone(v.repo.commits[v.repo.head]), ""
	for lines := json.NewDecoder(v.Body); lines.More(); {
		var line struct {
			Key   string
			Value struct {
				object
				Summary, ParentCommit, Path, Encoding, Algo string
				Content                                     []byte
			}
		}
		err := lines.Decode(&line)
		switch value := line.Value; {
		case err == nil && line.Key == "header":
			if summary = value.Summary; value.ParentCommit != "" && value.ParentCommit != v.repo.head {
				refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
				return
			}
		case err == nil && line.Key == "file" && value.Encoding == "base64" && !isLarge(value.Path, len(value.Content)):
			next[value.Path] = file{content: value.Content}
		case err == nil && line.Key == "lfsFile" && value.Algo == "sha256" && h.has(value.object):
			next[value.Path] = file{content: h.objects[value.OID], large: true}
		default:
			refuse(w, http.StatusBadRequest, "BadRequest")
			return
		}
	}
	if summary == "" || v.Header.Get("Content-Type") != "application/x-ndjson" {
		refuse(w, http.StatusBadRequest, "BadRequest")
		return
	}
	v.repo.advance(next)
	reply(w, fields{"success": true, "commitOid": v.repo.head, "commitUrl": h.URL + "/" + v.name + "/commit/" + v.repo.head})
}
