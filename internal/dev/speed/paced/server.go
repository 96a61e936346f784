// Package paced is the speed benchmark's server. It streams vLLM's events at a fixed
// pace for little CPU, and notes by its own clock when each request came and each token left.
package paced

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// Model is the one name that the server lists.
const Model = "paced"

// Pace is the least wait for a reply's first token, and the gap between its tokens.
type Pace struct{ FirstToken, Gap time.Duration }

type server struct {
	wheel *wheel
	log   *log
}

// Serve answers on a listener from Listen until the context ends.
func Serve(ctx context.Context, listener net.Listener, pace Pace) error {
	s := &server{log: new(log)}
	s.wheel = newWheel(pace, s.log)
	go s.wheel.turn(ctx)
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil {
			return nil //nolint:nilerr // the listener was closed on purpose
		} else if err != nil {
			return err
		}
		go s.converse(conn)
	}
}

func (s *server) converse(conn net.Conn) {
	defer conn.Close()
	stamped := &stampReader{conn: conn}
	reader := bufio.NewReader(stamped)
	for {
		request, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		if request.URL.Path == "/v1/completions" {
			err = s.complete(conn, body, stamped.arrived)
		} else {
			err = writeJSON(conn, s.answer(request.URL.Path, body))
		}
		if err != nil || request.Close {
			return
		}
	}
}

func (s *server) complete(conn net.Conn, body []byte, arrived time.Time) error {
	var request struct {
		Prompt    json.RawMessage
		MaxTokens int `json:"max_tokens"`
	}
	if json.Unmarshal(body, &request) != nil || request.MaxTokens < 1 {
		return writeJSON(conn, nil)
	}
	if _, err := io.WriteString(conn, streamHead); err != nil {
		return err
	}
	words := strings.Count(string(request.Prompt), " ") + 1
	return s.wheel.play(&stream{out: conn, ending: ending(words, request.MaxTokens), reply: reply{arrived: arrived, tokens: request.MaxTokens}})
}

// answer is nil for a question that the server does not know.
func (s *server) answer(path string, body []byte) any {
	switch path {
	case "/health":
		return struct{}{}
	case "/v1/models":
		return map[string]any{"object": "list", "data": []any{map[string]string{"id": Model, "object": "model", "root": Model}}}
	case "/tokenize":
		// Only llama.cpp's form: peers would use vLLM's to rebuild their prompts from token ids.
		var question struct{ Content string }
		if json.Unmarshal(body, &question) == nil && question.Content != "" {
			return map[string]int{"count": len(strings.Fields(question.Content))}
		}
	case ProgressPath:
		return s.log.progress()
	case SummaryPath:
		var selection Selection
		if json.Unmarshal(body, &selection) == nil {
			return s.log.summarize(selection)
		}
	}
	return nil
}

func writeJSON(out io.Writer, answer any) error {
	status := "200 OK"
	if answer == nil {
		status, answer = "404 Not Found", map[string]string{"detail": "Not Found"}
	}
	body, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "HTTP/1.1 %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", status, len(body), body)
	return err
}
