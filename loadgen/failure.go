package loadgen

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"unicode"

	"github.com/buger/jsonparser"

	"github.com/servebench/servebench/results"
)

// Failure is a request's failure as an error.
type Failure struct {
	Class results.ErrorClass
	// Status is the HTTP status, if one came.
	Status int
	// Detail is one line of plain text.
	Detail string
}

func (f *Failure) Error() string { return f.Detail }

var usageFields = regexp.MustCompile(`(?i)stream_?options|include_usage|continuous_usage_stats`)

// NamesUsage reports whether the server's words name a field that Options.Usage adds.
func (f *Failure) NamesUsage() bool { return usageFields.MatchString(f.Detail) }

func failf(class results.ErrorClass, format string, args ...any) *Failure {
	return &Failure{Class: class, Detail: fmt.Sprintf(format, args...)}
}

// classify names the failure behind an error of the transport or the reader.
func classify(ctx context.Context, err error) *Failure {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	detail := excerpt([]byte(err.Error()))
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return failf(results.ClassTimeout, "no complete reply within the timeout")
	case ctx.Err() != nil:
		return failf(results.ClassCancelled, "the request was called off")
	case isLocalShortage(err):
		return failf(results.ClassClient, "%s", detail)
	case isConnectFailure(err):
		return failf(results.ClassConnect, "%s", detail)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return failf(results.ClassReset, "the server closed the connection before the reply was whole")
	case strings.Contains(detail, "malformed"):
		return failf(results.ClassMalformed, "%s", detail)
	default:
		return failf(results.ClassReset, "%s", detail)
	}
}

func isLocalShortage(err error) bool {
	for _, shortage := range []syscall.Errno{
		syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL, syscall.EADDRINUSE, syscall.ENOBUFS, syscall.ENOMEM,
	} {
		// The resolver keeps only the text of its cause.
		if errors.Is(err, shortage) || strings.HasSuffix(err.Error(), shortage.Error()) {
			return true
		}
	}
	return false
}

func isConnectFailure(err error) bool {
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		return operation.Op == "dial" || operation.Op == "proxyconnect" || operation.Op == "remote error"
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return untrusted || notTLS
}

// contextComplaint matches how vLLM, SGLang, llama.cpp, TGI and OpenAI refuse a prompt that is too long.
var contextComplaint = regexp.MustCompile(
	`(?i)context[ _](length|size|window)|maximum model length|max_model_len|prompt is too long|max_new_tokens. must be`)

const maxErrorBytes = 64 << 10

// statusFailure reads the body of a reply that is not 2xx.
func statusFailure(response *http.Response) *Failure {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	message, status := errorMessage(body), response.StatusCode
	class := results.ClassRejected
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		class = results.ClassAuth
	case status == http.StatusTooManyRequests:
		class = results.ClassRateLimited
	case status >= 500:
		class = results.ClassServer
	case status < 400:
		target, _, _ := strings.Cut(response.Header.Get("Location"), "?")
		message = "redirected to " + excerpt([]byte(target)) + "; use that address"
	case contextComplaint.Match(body):
		class = results.ClassContextLength
	}
	if message == "" {
		message = http.StatusText(status)
	}
	return &Failure{Class: class, Status: status, Detail: fmt.Sprintf("HTTP %d: %s", status, message)}
}

// bodyFailure is for an error object inside a 2xx reply.
func bodyFailure(body []byte) *Failure {
	class := results.ClassErrorBody
	if contextComplaint.Match(body) {
		class = results.ClassContextLength
	}
	return failf(class, "%s", errorMessage(body))
}

func errorMessage(body []byte) string {
	for _, path := range [][]string{{"error", "message"}, {"response", "error", "message"}, {"message"}, {"detail"}, {"error"}} {
		if message, err := jsonparser.GetString(body, path...); err == nil && message != "" {
			return excerpt([]byte(message))
		}
	}
	return excerpt(body)
}

// excerpt makes a server's words safe to print: one short line without control codes.
func excerpt(text []byte) string {
	const limit = 400
	suffix := ""
	if len(text) > limit {
		text, suffix = text[:limit], "..."
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(string(text), "?"), func(r rune) bool {
		return unicode.IsSpace(r) || !unicode.IsPrint(r)
	})
	return strings.Join(words, " ") + suffix
}
