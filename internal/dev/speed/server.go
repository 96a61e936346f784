package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/dev/speed/paced"
)

// serveCommand makes this program the paced server: speed serve FIRST_TOKEN GAP.
const serveCommand = "serve"

func serve(ctx context.Context, args []string) error {
	if len(args) != 2 {
		return errors.New("serve takes the wait for the first token and the gap, as in: serve 100ms 20ms")
	}
	firstToken, firstErr := time.ParseDuration(args[0])
	gap, gapErr := time.ParseDuration(args[1])
	listener, listenErr := paced.Listen(ctx)
	if err := errors.Join(firstErr, gapErr, listenErr); err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	return paced.Serve(ctx, listener, paced.Pace{FirstToken: firstToken, Gap: gap})
}

// server is the paced server in another process. Each client gets a new one.
type server struct {
	*process
	url string
}

func (r *rig) startServer(ctx context.Context, pace paced.Pace) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p, err := r.start(ctx, r.serverCore, self, serveCommand, pace.FirstToken.String(), pace.Gap.String())
	if err != nil {
		return nil, err
	}
	url, err := p.firstLine()
	return &server{p, url}, err
}

// firstLine waits for a server to print its URL.
func (p *process) firstLine() (line string, err error) {
	err = p.until(func() (whole bool, _ error) {
		line, _, whole = strings.Cut(string(p.file(stdoutFile)), "\n")
		return whole, nil
	})
	return line, err
}

func (s *server) progress() (progress paced.Progress, err error) {
	err = s.ask(paced.ProgressPath, nil, &progress)
	return progress, err
}

func (s *server) summary(selection paced.Selection) (summary paced.Summary, err error) {
	if err = s.ask(paced.SummaryPath, selection, &summary); err == nil && summary.Requests == 0 {
		err = errors.New("the server finished none of its requests")
	}
	return summary, err
}

func (s *server) ask(path string, question, answer any) error {
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	response, err := http.Post(s.url+path, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(answer)
}
