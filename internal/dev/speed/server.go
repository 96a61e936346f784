package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/dev/speed/paced"
)

// serveCommand makes this program the paced server: speed serve FIRST_TOKEN GAP [AUTHORITY].
// Given a file to write its authority's certificate to, it speaks TLS.
const serveCommand = "serve"

func serve(ctx context.Context, args []string) error {
	if len(args) != 2 && len(args) != 3 {
		return errors.New("serve takes the wait for the first token, the gap, and for TLS a file to write, as in: serve 100ms 20ms ca.pem")
	}
	firstToken, firstErr := time.ParseDuration(args[0])
	gap, gapErr := time.ParseDuration(args[1])
	listener, err := paced.Listen(ctx)
	if err := errors.Join(firstErr, gapErr, err); err != nil {
		return err
	}
	scheme := "http"
	var config *tls.Config
	if len(args) == 3 {
		scheme = "https"
		if config, err = writeAuthority(args[2]); err != nil {
			return err
		}
	}
	fmt.Printf("%s://%s\n", scheme, listener.Addr())
	return paced.Serve(ctx, listener, paced.Pace{FirstToken: firstToken, Gap: gap}, config)
}

// writeAuthority adds the system's authorities, since a peer trusts one file and also fetches a tokenizer.
func writeAuthority(path string) (*tls.Config, error) {
	config, authority, err := paced.NewTLS()
	if err != nil {
		return nil, err
	}
	system, _ := os.ReadFile(cmp.Or(os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt"))
	return config, os.WriteFile(path, append(authority, system...), 0o600)
}

// server is the paced server in another process. Each client gets a new one.
type server struct {
	*process
	url  string
	http *http.Client
}

// authorityFile is written anew by each server that speaks TLS.
func (r *rig) authorityFile() string { return filepath.Join(r.scratch, "authority.pem") }

func (r *rig) startServer(ctx context.Context, l load) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	command := []string{self, serveCommand, l.FirstToken.String(), l.Gap.String()}
	if l.tls {
		command = append(command, r.authorityFile())
	}
	p, err := r.start(ctx, r.serverCore, command...)
	if err != nil {
		return nil, err
	}
	url, err := p.firstLine()
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if l.tls {
		authority, err := os.ReadFile(r.authorityFile())
		if err != nil {
			p.stop()
			return nil, err
		}
		roots.AppendCertsFromPEM(authority)
	}
	return &server{p, url, &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}}, nil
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

// awaitTokens returns when the client has been sent that many.
func (s *server) awaitTokens(client *process, tokens int) error {
	return client.until(func() (bool, error) {
		progress, err := s.progress()
		return progress.Tokens >= int64(tokens), err
	})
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
	response, err := s.http.Post(s.url+path, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(answer)
}
