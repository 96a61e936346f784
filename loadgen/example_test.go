package loadgen_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

func ExampleRound() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"choices": [{"text": " world", "finish_reason": "stop"}], "usage": {"prompt_tokens": 1, "completion_tokens": 1}}`)
	}))
	defer server.Close()

	client, err := loadgen.NewClient(loadgen.Options{URL: server.URL, Model: "my-model"})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	err = loadgen.Round{Requests: 2}.Run(context.Background(), loadgen.Series{
		Sender: client,
		Source: func(string, int) loadgen.Request { return loadgen.Request{Prompt: "Hello", MaxTokens: 8} },
		Observe: func(sample *results.Sample) error {
			fmt.Println("request", sample.Index, "succeeded:", sample.OK())
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// request 0 succeeded: true
	// request 1 succeeded: true
}
