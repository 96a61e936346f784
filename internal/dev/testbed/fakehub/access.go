package fakehub

import (
	"bytes"
	"io"
	"net/http"
	"strings"
)

const signature = "signature=fake-signature"

// visit is a request about a repo that the caller may see. The Hub's mutex is held while it is served.
type visit struct {
	*http.Request
	name   string
	repo   *repo
	commit string
}

// roleOf returns "write", "read", "anonymous", or "" for a token that the Hub does not know.
func roleOf(r *http.Request) string {
	return map[string]string{"Bearer " + WriteToken: "write", "Bearer " + ReadToken: "read", "": "anonymous"}[r.Header.Get("Authorization")]
}

func whoami(w http.ResponseWriter, r *http.Request) {
	role := roleOf(r)
	if role == "" || role == "anonymous" {
		refuse(w, http.StatusUnauthorized, "InvalidCredentials")
		return
	}
	reply(w, fields{
		"type": "user", "name": User, "orgs": []fields{{"type": "org", "name": Organization, "roleInOrg": "write"}},
		"auth": fields{"type": "access_token", "accessToken": fields{"displayName": "test", "role": role}},
	})
}

func mayWrite(w http.ResponseWriter, r *http.Request, owner string) bool {
	switch role := roleOf(r); {
	case role == "" || role == "anonymous":
		refuse(w, http.StatusUnauthorized, "InvalidCredentials")
	case role != "write" || (owner != User && owner != Organization):
		refuse(w, http.StatusForbidden, "Forbidden")
	default:
		return true
	}
	return false
}

func (h *Hub) reading(serve func(http.ResponseWriter, visit)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // before the mutex, which a slow client must not hold
		r.Body = io.NopCloser(bytes.NewReader(body))
		h.mutex.Lock()
		defer h.mutex.Unlock()
		v := visit{Request: r, name: r.PathValue("owner") + "/" + strings.TrimSuffix(r.PathValue("name"), ".git"), commit: r.PathValue("revision")}
		if strings.HasPrefix(strings.TrimPrefix(r.URL.Path, "/api"), "/datasets/") {
			v.name = "datasets/" + v.name
		}
		if v.repo = h.repos[v.name]; v.repo != nil && v.repo.branches[v.commit] != "" {
			v.commit = v.repo.branches[v.commit]
		}
		if v.repo != nil && (v.commit == "" || v.commit == "main") {
			v.commit = v.repo.head
		}
		switch role := roleOf(r); {
		case role == "" || (role == "anonymous" && (v.repo == nil || v.repo.private)):
			refuse(w, http.StatusUnauthorized, "RepoNotFound")
		case v.repo == nil:
			refuse(w, http.StatusNotFound, "RepoNotFound")
		case v.repo.commits[v.commit] == nil:
			refuse(w, http.StatusNotFound, "RevisionNotFound")
		default:
			serve(w, v)
		}
	}
}

func (h *Hub) writing(serve func(http.ResponseWriter, visit)) http.HandlerFunc {
	return h.reading(func(w http.ResponseWriter, v visit) {
		if mayWrite(w, v.Request, v.PathValue("owner")) {
			serve(w, v)
		}
	})
}

// signed refuses what S3 refuses: a request without the signature, with a token too, or of unknown length.
func signed(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.Contains(r.URL.RawQuery, signature):
			w.WriteHeader(http.StatusForbidden)
		case r.Header.Get("Authorization") != "":
			w.WriteHeader(http.StatusBadRequest)
		case r.ContentLength < 0:
			w.WriteHeader(http.StatusLengthRequired)
		default:
			serve(w, r)
		}
	}
}
