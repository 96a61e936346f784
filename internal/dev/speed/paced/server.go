// Package paced is the speed benchmark's server. It streams vLLM's events at a fixed
// pace for little CPU, and notes by its own clock when each request came and each token left.
package paced

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Model is the one name that the server lists.
const Model = "paced"

// longestReply bounds the tokens of a reply, since all its bytes are kept.
const longestReply = 4096

// The routes that generate.
const (
	TextPath = "/v1/completions"
	ChatPath = "/v1/chat/completions"
)

// Pace is the least wait for a reply's first token, and the gap between its tokens.
type Pace struct{ FirstToken, Gap time.Duration }

type server struct {
	wheel *wheel
	log   *log
	tls   *tls.Config
	// scripts has the writes of each shape of reply, so that a token costs no formatting.
	scripts sync.Map
}

// Serve answers on a listener from Listen until the context ends. With a nil config it speaks plain HTTP.
func Serve(ctx context.Context, listener net.Listener, pace Pace, config *tls.Config) error {
	s := &server{log: new(log), tls: config}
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
	stamped := &stampedConn{Conn: conn}
	conn = stamped
	if s.tls != nil {
		conn = tls.Server(stamped, s.tls)
	}
	reader := bufio.NewReader(conn)
	for {
		request, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		if request.URL.Path == TextPath || request.URL.Path == ChatPath {
			err = s.complete(conn, request.URL.Path == ChatPath, body, stamped.arrived)
		} else {
			err = writeJSON(conn, s.answer(request.URL.Path, body))
		}
		if err != nil || request.Close {
			return
		}
	}
}

// prompt is the text of a request. Each word of it is a token.
type prompt struct {
	Prompt   json.RawMessage
	Messages []struct{ Content json.RawMessage }
}

func (p prompt) tokens() int {
	spaces := bytes.Count(p.Prompt, []byte(" "))
	for _, message := range p.Messages {
		spaces += bytes.Count(message.Content, []byte(" "))
	}
	return spaces + 1
}

func (s *server) complete(conn net.Conn, chat bool, body []byte, arrived time.Time) error {
	var request struct {
		prompt
		MaxTokens           int `json:"max_tokens"`
		MaxCompletionTokens int `json:"max_completion_tokens"`
	}
	err := json.Unmarshal(body, &request)
	output := cmp.Or(request.MaxCompletionTokens, request.MaxTokens)
	if err != nil || output < 1 || output > longestReply {
		return writeJSON(conn, nil)
	}
	if _, err := io.WriteString(conn, streamHead); err != nil {
		return err
	}
	wanted := shape{chat: chat, input: request.tokens(), output: output}
	script, known := s.scripts.Load(wanted)
	if !known {
		script = wanted.writes()
		s.scripts.Store(wanted, script)
	}
	return s.wheel.play(conn, script.([][]byte), arrived)
}

// answer is nil for a question that the server does not know.
func (s *server) answer(path string, body []byte) any {
	switch path {
	case "/health":
		return struct{}{}
	case "/v1/models":
		return map[string]any{"object": "list", "data": []any{map[string]string{"id": Model, "object": "model", "root": Model}}}
	case "/tokenize":
		// Not vLLM's form for text: peers would use it to rebuild their prompts from token ids.
		var question struct {
			prompt
			Content string
		}
		switch err := json.Unmarshal(body, &question); {
		case err == nil && question.Content != "":
			return map[string]int{"count": len(strings.Fields(question.Content))}
		case err == nil && question.Messages != nil:
			return map[string]int{"count": question.tokens()}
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
