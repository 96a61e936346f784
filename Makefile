# Programs that `make llama` or .ci/run installed come after the user's own.
export PATH := $(PATH):$(CURDIR)/.tools/bin

TESTFLAGS ?=
# `make bench PARTS='cpu timing' SPEEDFLAGS='-peers none'` runs less; see docs/performance.md.
PARTS ?=
SPEEDFLAGS ?=

.PHONY: build runner test race lint bench llama real gpu-check

build:
	go build -o bin/bench ./cmd/bench

# The binary that a bench on another system sends to its pods.
runner:
	CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go build -o bin/bench-linux-amd64 ./cmd/bench

test:
	go test -timeout 20m $(TESTFLAGS) ./...

# Watching the code that paints and packs pixels makes each report ten times slower, and finds nothing of ours.
UNWATCHED := image/... compress/flate hash/adler32 golang.org/x/image/... github.com/golang/freetype/... git.sr.ht/~sbinet/gg
race:
	$(MAKE) test TESTFLAGS="-race -count=1 $(UNWATCHED:%=-gcflags=%=-race=false) $(TESTFLAGS)"

lint:
	@unformatted=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...)); \
		test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	go vet ./...
	CGO_ENABLED=0 GOOS=darwin go vet ./...
	golangci-lint run ./...

bench: build
	go run ./internal/speed -bench bin/bench $(SPEEDFLAGS) $(PARTS)

llama:
	@sh scripts/install-llama.sh

real: llama
	go run ./cmd/bench run scenarios/smollm2-cpu.yaml

# Needs an NVIDIA card, and fails without one; see docs/telemetry.md.
gpu-check:
	BENCH_GPU_CHECK=30s CGO_ENABLED=1 go test -count 1 -v -run '^TestCardsAgreeWithSMI$$' ./gpu/telemetry
