package hub

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

const (
	callTries   = 6
	callBackoff = 500 * time.Millisecond
)

// call is a request made on the way to publishing.
type call struct {
	purpose     string // for messages: "cannot PURPOSE"
	method      string
	address     string
	contentType string
	body        *io.SectionReader // may be nil
	meter       *transfer.Meter   // counts the body
	reply       any               // receives the reply's JSON, unless nil
	failFast    bool              // the user is waiting to hear whether the Hub is there
}

// denial is a reply that another try would not change.
type denial struct {
	status     int
	code, said string
	elsewhere  bool // it came from the storage behind the Hub
}

func (d *denial) Error() string { return fmt.Sprintf("HTTP %d%s", d.status, d.said) }

func deniedWith(err error, status int) bool {
	denied, ok := errors.AsType[*denial](err)
	return ok && denied.status == status
}

func bodyOf(content []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
}

func (c *Client) post(ctx context.Context, purpose, address, contentType string, request, reply any) error {
	content, err := json.Marshal(request)
	if err != nil {
		return err
	}
	_, err = c.send(ctx, call{
		purpose: purpose, method: http.MethodPost, address: address, contentType: contentType, body: bodyOf(content), reply: reply,
	})
	return err
}

// send makes a call, again after an outage, and returns the reply's header.
func (c *Client) send(ctx context.Context, call call) (header http.Header, err error) {
	if c.offline {
		return nil, failure.Input("cannot %s while offline; unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE", call.purpose)
	}
	tries, patience, maxWait := callTries, c.stallTimeout, maxDownloadWait
	if call.failFast {
		tries, patience, maxWait = 2, c.apiTimeout, time.Second
	}
	err = c.retrying(ctx, call.purpose, tries, callBackoff, maxWait).Do(ctx, func() error {
		stalled, err := call.meter.Try(ctx, patience, func(ctx context.Context, attempt *transfer.Attempt) (err error) {
			header, err = c.sendOnce(ctx, call, attempt)
			return err
		})
		if stalled {
			return &outage{cause: err}
		}
		return err
	})
	switch {
	case err == nil:
		return header, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case isOutage(err):
		return nil, failure.Transient("cannot %s at %s (%w); check the network and HF_ENDPOINT, and run again", call.purpose, c.origin(), err)
	}
	return nil, c.explain(call.purpose, err)
}

func (c *Client) sendOnce(ctx context.Context, call call, attempt *transfer.Attempt) (http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, call.method, c.onEndpoint(call.address), nil)
	if err != nil {
		return nil, errors.New("the Hub gave a malformed address")
	}
	if call.body != nil {
		request.ContentLength = call.body.Size()
		request.Body = io.NopCloser(attempt.Count(io.NewSectionReader(call.body, 0, call.body.Size())))
	}
	if call.contentType != "" {
		request.Header.Set("Content-Type", call.contentType)
	}
	if call.contentType == lfsJSON {
		request.Header.Set("Accept", lfsJSON)
	}
	response, err := c.do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err := c.outageOf(response); err != nil {
		return nil, err
	}
	switch status := response.StatusCode; {
	case status == http.StatusConflict && bytes.Contains(body, []byte("conflicting operation")):
		return nil, outagef("another operation is in progress")
	case status >= http.StatusMultipleChoices:
		return nil, &denial{status: status, code: response.Header.Get("X-Error-Code"), said: c.said(response), elsewhere: call.method == http.MethodPut}
	case err != nil:
		return nil, &outage{cause: err}
	case response.Request.Method != call.method:
		return nil, errors.New("the request was redirected; set HF_ENDPOINT to the Hub's own address")
	case call.reply != nil && json.Unmarshal(body, call.reply) != nil:
		return nil, outagef("the reply is not the Hub's JSON")
	}
	return response.Header, nil
}

// explain adds the remedy. It never quotes a reply's body, which could echo the token.
func (c *Client) explain(purpose string, err error) error {
	denied, ok := errors.AsType[*denial](err)
	switch {
	case !ok:
		return fmt.Errorf("cannot %s: %w", purpose, err)
	case denied.elsewhere:
		return failure.Transient("cannot %s: the Hub's storage answered %w; run again", purpose, err)
	case denied.status == http.StatusUnauthorized:
		return failure.Input("cannot %s: the Hub wants a valid token (%w); %s", purpose, err, renewToken)
	case denied.status == http.StatusForbidden || denied.status == http.StatusPaymentRequired:
		return failure.Input("cannot %s: the Hub denied it (%w); check that HF_TOKEN may write there and that the account has storage left",
			purpose, err)
	}
	return fmt.Errorf("cannot %s: %s answered %w; check that HF_ENDPOINT names a Hugging Face Hub", purpose, c.origin(), err)
}
