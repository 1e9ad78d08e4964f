# Everything that these targets install goes into .tools, apart from system packages.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
TOOLS := $(CURDIR)/.tools
export PATH := $(CURDIR)/bin:$(TOOLS)/bin:$(TOOLS)/env/bin:$(PATH)
export GOTOOLCHAIN := auto

.NOTPARALLEL:
.PHONY: demo test build release generate bench lint check-generated test-go test-web e2e-compose demo-tools test-tools bench-tools compose-tools

demo: demo-tools build
	rankyard up --agents 2
	rankyard --local run --name digits --nnodes 2 examples/digits/train.py
	@echo; echo "Open the job in the dashboard:"; echo
	@echo "    $$(rankyard --local dashboard digits)"; echo
	@echo "The cluster is still running. Stop it with: bin/rankyard down"

test: lint check-generated test-go test-web e2e-compose

build:
	@tools/install go
	CGO_ENABLED=0 go build -trimpath -o bin/rankyard ./cmd/rankyard

release:
	@tools/install go
	python3 tools/release.py

generate: test-tools
	go generate ./...
	cd web && npm run --silent generate && npm run --silent build

bench: bench-tools build
	python bench/launch.py
	python bench/kills.py
	python bench/dataplane.py
	python bench/encryption.py
	python bench/checkpoints.py
	RAY_PYTHON=$(wildcard $(TOOLS)/ray/bin/python) python bench/shuffles.py
	DGL_PYTHON=$(wildcard $(TOOLS)/dgl/bin/python) python bench/tensors.py
	python bench/indexes.py
	python bench/dashboard.py
	python bench/failover.py
	go run ./bench/scale

lint: test-tools
	go mod tidy -diff
	golangci-lint run
	GOOS=darwin GOARCH=arm64 go build -o /dev/null ./cmd/rankyard
	GOOS=linux GOARCH=arm64 go build -o /dev/null ./cmd/rankyard
	ruff check
	ruff format --check
	mypy
	cd web && npm run --silent typecheck && npm run --silent lint

GENERATED = find agents api web/src web/dist -type f \( -name '*.gen.*' -o -path 'web/dist/*' \) | sort | xargs cksum

check-generated: test-tools
	before=$$($(GENERATED)); $(MAKE) --no-print-directory generate; \
	diff <(echo "$$before") <($(GENERATED)) || { echo "Generated files were stale; commit the new ones."; exit 1; }

# The end-to-end tests run on their own, since they keep every core busy.
test-go: test-tools build
	go test -race -count=1 $$(go list ./... | grep -v /e2e)
	OLD_TORCH_PYTHON=$(wildcard $(TOOLS)/old-torch/bin/python) go test -count=1 -timeout 70m ./e2e

test-web: test-tools build
	cd web && npm test

e2e-compose: export PATH := $(TOOLS)/docker/usr/bin:$(TOOLS)/docker/usr/sbin:$(TOOLS)/compose/bin:$(PATH)
e2e-compose: compose-tools
	go test -v -count=1 -timeout 30m -exec $(CURDIR)/e2e/compose/with-engine ./e2e/compose -stand-ins $(TOOLS)/stand-ins

demo-tools:
	@tools/install demo

test-tools:
	@tools/install test

bench-tools:
	@tools/install bench

compose-tools:
	@tools/install compose
