package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

const maxProbeReply = 4 << 20

// prober uses no proxy and follows no redirect: only the server itself may answer.
var prober = &http.Client{
	Timeout:       10 * time.Second,
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// getJSON wants a 200, and decodes its body unless into is nil.
func getJSON(ctx context.Context, url string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	reply, err := prober.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s gave %d", request.URL.Path, reply.StatusCode)
	}
	if into == nil {
		return nil
	}
	return json.NewDecoder(io.LimitReader(reply.Body, maxProbeReply)).Decode(into)
}

// CheckHealth returns nil once the server at the URL has loaded its model.
func (e Engine) CheckHealth(ctx context.Context, url string) error {
	return getJSON(ctx, url+e.HealthPath, nil)
}
