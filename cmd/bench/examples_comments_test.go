package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
)

const commentToken = "token-for-comments"

type commenter struct {
	ID    int    `json:"id"`
	Login string `json:"login"`
}

var commentBot = commenter{41, "github-actions[bot]"}

// comment has the keys of both GitHub's comments and GitLab's notes.
type comment struct {
	ID     int       `json:"id"`
	Body   string    `json:"body"`
	User   commenter `json:"user"`
	Author commenter `json:"author"`
}

// commentsAPI holds the comments of request 7 in project 5, which is org/repo. A page has two.
type commentsAPI struct {
	url      string
	mutex    sync.Mutex
	comments []comment
}

// newCommentsAPI starts with a page that an example must leave alone: a person's copy of its comment, and another job's.
func newCommentsAPI(t *testing.T) *commentsAPI {
	person := commenter{2, "person"}
	api := &commentsAPI{comments: []comment{{1, "<!-- servebench --> copied", person, person}, {2, "Coverage rose.", commentBot, commentBot}}}
	routes := http.NewServeMux()
	const issues, notes = "/repos/org/repo/issues/", "/projects/5/merge_requests/7/notes"
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request) any{
		"GET " + issues + "7/comments": api.list, "POST " + issues + "7/comments": api.write, "PATCH " + issues + "comments/{id}": api.write,
		"GET " + notes: api.list, "POST " + notes: api.write, "PUT " + notes + "/{id}": api.write,
		"GET /user": func(http.ResponseWriter, *http.Request) any { return commentBot },
	} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "token "+commentToken && r.Header.Get("Private-Token") != commentToken {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			api.mutex.Lock()
			defer api.mutex.Unlock()
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(handle(w, r))
		})
	}
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	api.url = server.URL
	return api
}

func (api *commentsAPI) list(w http.ResponseWriter, r *http.Request) any {
	page, _ := strconv.Atoi(r.FormValue("page"))
	page = max(page, 1)
	if 2*page < len(api.comments) {
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?page=%d>; rel="next"`, r.Host, r.URL.Path, page+1))
	}
	return api.comments[min(2*page-2, len(api.comments)):min(2*page, len(api.comments))]
}

func (api *commentsAPI) write(_ http.ResponseWriter, r *http.Request) any {
	id, _ := strconv.Atoi(r.PathValue("id"))
	if id == 0 {
		id = len(api.comments) + 1
		api.comments = append(api.comments, comment{ID: id, User: commentBot, Author: commentBot})
	}
	written := &api.comments[id-1]
	if written.Body = r.PostFormValue("body"); written.Body == "" {
		_ = json.NewDecoder(r.Body).Decode(written)
	}
	return written
}

// only returns the example's one comment.
func (api *commentsAPI) only(t *testing.T) string {
	t.Helper()
	api.mutex.Lock()
	defer api.mutex.Unlock()
	if all := api.comments; len(all) != 3 || all[0].Body != "<!-- servebench --> copied" || all[1].Body != "Coverage rose." {
		t.Fatalf("want one comment after the two that were there, got %+v", all)
	}
	return api.comments[2].Body
}
