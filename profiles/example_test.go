package profiles_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
)

func ExampleSweep() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(10 * time.Millisecond)
		fmt.Fprint(w, `{"choices": [{"text": " world", "finish_reason": "stop"}], "usage": {"prompt_tokens": 1, "completion_tokens": 1}}`)
	}))
	defer server.Close()

	client, err := loadgen.NewClient(loadgen.Options{URL: server.URL, Model: "my-model"})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	points, err := profiles.Sweep{BatchSizes: []int{1, 4}, Requests: 8, Timeout: time.Minute}.Run(context.Background(), profiles.Subject{
		Sender: client,
		// Each prompt is new, so that the server's cache cannot flatter it.
		Source: func(series string, i int) loadgen.Request {
			return loadgen.Request{Prompt: fmt.Sprint(series, i, " Hello"), MaxTokens: 8}
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, point := range points {
		fmt.Printf("%s: %d requests, %d failed\n", point.Label(), point.Requests, point.Failed)
	}
	// Output:
	// batch size 1: 8 requests, 0 failed
	// batch size 4: 8 requests, 0 failed
}
