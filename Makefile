# Programs that `make llama` or .ci/run installed come after the user's own.
export PATH := $(PATH):$(CURDIR)/.tools/bin

TESTFLAGS ?=
# `make bench PARTS='cpu timing' SPEEDFLAGS='-peers none'` runs less; see docs/accuracy.md.
PARTS ?=
SPEEDFLAGS ?=

.PHONY: fit build dist schemas manual runner test test-command test-others race test-arm64 lint vet-macos bench llama real gpu-check fuzz soak

build:
	go build -o bin/bench ./cmd/bench

TARGETS ?= linux-amd64 linux-amd64-static linux-arm64-static darwin-amd64 darwin-arm64
dist:
	scripts/dist.sh $(TARGETS)

schemas:
	BENCH_UPDATE=1 go test ./results ./scenarios -run PublishedSchema

# Runs the commands of the manual, and renews the outputs that no longer match.
manual: schemas
	BENCH_UPDATE=1 go test -count 1 ./cmd/bench -run TestManual

# The binaries that a bench on another system sends to its hosts and pods.
runner:
	for arch in amd64 arm64; do CGO_ENABLED=0 GOOS=linux GOARCH=$$arch go build -o bin/bench-linux-$$arch ./cmd/bench || exit; done

# The command's tests take longest, so those on hosts follow the other packages, beside them.
ON_HOSTS := ^(TestSSH|TestSlurm|TestRealServerOnAHost)$$
# These repeat their arithmetic thousands of times, or measure memory. They never get BUILDFLAGS, since the race detector slows them tenfold.
HEAVY := VirtualServers|ErrorRates|CoversTheTruth|TheClassThatBinds|ShippedConstants|ADayGives|AThousandRuns|MillionsOf|PastALimit
HEAVY := $(HEAVY)|AsTheyAre|SearchOfRates|SearchOver|DenseSweep|SeveralLimitsTogether|ResolvesAKnee
HEAVY_PACKAGES = $(sort $(dir $(shell grep -rlE --include='*_test.go' '^func Test\w*($(HEAVY))' .)))

# Building first keeps the two lanes from compiling the same packages.
test:
	go build $(BUILDFLAGS) ./...
	@$(MAKE) --no-print-directory -k -j2 test-command test-others

test-command:
	go test -timeout 30m -skip '$(ON_HOSTS)|$(HEAVY)' $(BUILDFLAGS) $(TESTFLAGS) ./cmd/bench

test-others:
	go test -timeout 20m -p 1 -skip '$(HEAVY)' $(BUILDFLAGS) $(TESTFLAGS) $$(go list ./... | grep -v '/cmd/bench$$')
	go test -timeout 20m -p 1 -run '$(HEAVY)' $(TESTFLAGS) $(HEAVY_PACKAGES)
	go test -timeout 20m -run '$(ON_HOSTS)' $(BUILDFLAGS) $(TESTFLAGS) ./cmd/bench

# Watching the code that paints and packs pixels makes each report ten times slower, and finds nothing of ours.
UNWATCHED := image/... compress/flate hash/adler32 golang.org/x/image/... github.com/golang/freetype/... git.sr.ht/~sbinet/gg
race:
	$(MAKE) test BUILDFLAGS="-race $(UNWATCHED:%=-gcflags=%=-race=false)" TESTFLAGS="-count=1 -vet=off $(TESTFLAGS)"

# Needs qemu-user. The Cortex-A53 has only ARMv8.0, so a later instruction fails here.
test-arm64:
	CGO_ENABLED=0 GOARCH=arm64 go test -exec 'qemu-aarch64 -cpu cortex-a53' \
		-run 'Kernels|Largest|FP8|EqualsLLMCompressors|EqualsLlamaQuantize|EncodeF16|EverySourceType' ./internal/weights/quantize/...

# The linter's cache names files by their whole path, so it would report another checkout's, and miss their nolint comments.
lint: export GOLANGCI_LINT_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/servebench-lint$(CURDIR)
lint:
	@unformatted=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...)); \
		test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	go vet ./...
	golangci-lint run ./...

vet-macos:
	CGO_ENABLED=0 GOOS=darwin go vet -gcflags='all=-N -l -dwarf=false' ./...

bench: build
	go run ./internal/dev/speed -bench bin/bench $(SPEEDFLAGS) $(PARTS)

# Fails if memory, goroutines or descriptors grow in a long sweep.
SOAKTIME ?= 20m
soak: build
	go run ./internal/dev/speed -bench bin/bench -soak $(SOAKTIME)

# Go fuzzes one target at a time. A failing input is saved in its package's testdata/fuzz.
FUZZTIME ?= 15s
FUZZED ?= ./...
fuzz:
	@failed=; for dir in $$(go list -f '{{.Dir}}' $(FUZZED)); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' "$$dir"/*.go); do \
			echo "$$target in $$dir"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1x $(TESTFLAGS) "$$dir" || failed="$$failed $$target"; \
		done; \
	done; test -z "$$failed" || { echo "failed:$$failed"; exit 1; }

llama:
	@sh scripts/install-llama.sh

real: llama
	go run ./cmd/bench run scenarios/smollm2-cpu.yaml

# Needs an NVIDIA card, and fails without one; see docs/accuracy.md.
gpu-check:
	BENCH_GPU_CHECK=30s CGO_ENABLED=1 go test -count 1 -v -run '^TestCardsAgreeWithSMI$$' ./gpu/telemetry

# Fits the cost model again, and prints its error. BENCH_SHARED_DATA must hold gpu-measurements.
fit:
	go run ./internal/dev/fit -write
