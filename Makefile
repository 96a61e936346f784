# Programs that `make llama` or .ci/run installed come after the user's own.
export PATH := $(PATH):$(CURDIR)/.tools/bin

TESTFLAGS ?=

.PHONY: build test lint llama real

build:
	go build -o bin/bench ./cmd/bench

test:
	go test -timeout 20m $(TESTFLAGS) ./...

lint:
	@unformatted=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...)); \
		test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	go vet ./...
	CGO_ENABLED=0 GOOS=darwin go vet ./...
	golangci-lint run ./...

llama:
	@sh scripts/install-llama.sh

real: llama
	go run ./cmd/bench run scenarios/smollm2-cpu.yaml
