VERSION    ?= 0.2.0
PLATFORMS  ?= $(HOST)
FIRST_SEED ?= 1
SEEDS      ?= 2000
MUTANTS    ?= .
DIST       ?= dist
PEERS      ?= $(CURDIR)/.build/peers
PULUMI     ?= $(CURDIR)/.build/pulumi

NAME          := terraform-provider-throttlesafe
HOST          := $(shell go env GOOS)_$(shell go env GOARCH)
RELEASE_BUILD := go build -ldflags='-s -w -X main.version=$(VERSION)'
ALL_TAGS      := bench,peers,pulumi,realaws
SUITE         := go test -count=1 -v -timeout=2h
GOLANGCI_LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
TFPLUGINDOCS  := go run github.com/hashicorp/terraform-plugin-docs/cmd/tfplugindocs@v0.25.0

export CHECKPOINT_DISABLE := 1

.PHONY: demo test test-slow test-race faults mutants conformance test-pulumi test-aws bench bench-peers lint docs docs-check rendered-docs install dist dist-all

demo:
	@go run ./internal/sandbox/cmd/demo

# Acceptance tests mostly wait for buckets, so many can run at once on few cores.
test:
	TF_ACC=1 GOGC=400 go test -count=1 -parallel=6 -timeout=18m -skip='^TestSlow' $(TESTARGS) ./...

# The tests that make test leaves out: large batches, and long waits in real time.
test-slow:
	TF_ACC=1 GOGC=400 $(SUITE) ./internal/e2e/... -parallel=6 -run='^TestSlow' $(TESTARGS)

# The packages that run goroutines. reconcile's tests drive them through awsapi and the simulator.
test-race:
	go test -count=1 -race ./internal/retry ./internal/awsapi ./internal/reconcile

faults:
	GOGC=1500 $(SUITE) ./internal/e2e/faults -run='^TestFaultInjection$$' -first-seed=$(FIRST_SEED) -seeds=$(SEEDS)

mutants:
	GOGC=1500 $(SUITE) ./internal/e2e/faults -run='^TestTheSimulationCatchesEveryMutant$$' -mutants='$(MUTANTS)'

conformance: $(PEERS)/bin/moto_server
	$(SUITE) ./internal/e2e/conformance -tags=peers -parallel=6 -run='^TestConformance' -peers=$(PEERS) $(TESTARGS)

test-pulumi: $(PULUMI)/bin/pulumi
	$(SUITE) ./internal/e2e/conformance -tags=pulumi -run='^TestPulumi' -pulumi=$(PULUMI)/bin

$(PULUMI)/bin/pulumi:
	internal/e2e/conformance/build-pulumi.sh $(PULUMI)

# The only target that reaches AWS, and it costs money. See docs/guides/development.md.
test-aws:
	go test ./internal/e2e/realaws -count=1 -v -timeout=1h -tags=realaws -account=$(ACCOUNT) -ami=$(AMI) -subnet=$(SUBNET) -template=$(TEMPLATE) -profile=$(INSTANCE_PROFILE)

# BASELINE is the path of another build of the provider, to compare plans with.
bench:
	GOGC=400 $(SUITE) ./internal/e2e/bench -tags=bench -run='^TestBench' -baseline=$(BASELINE)

bench-peers: $(PEERS)/bin/moto_server
	$(SUITE) ./internal/e2e/bench -tags=bench,peers -run='^TestBenchPeers' -peers=$(PEERS)

$(PEERS)/bin/moto_server:
	micromamba create -y -q -p $(PEERS) --override-channels -c conda-forge terraform opentofu terraform-provider-aws moto flask flask-cors

lint:
	go build ./...
	go vet -tags=$(ALL_TAGS) ./...
	$(GOLANGCI_LINT) run --build-tags=$(ALL_TAGS)

# tfplugindocs empties its output directory, which would take the guides with it.
rendered-docs:
	$(TFPLUGINDOCS) generate --provider-name=throttlesafe --rendered-website-dir=.build/docs

docs: rendered-docs
	cp -R .build/docs/. docs

# Only Terraform 1.14 and later render the list resource's page.
docs-check: rendered-docs
	diff -ru -x guides -x list-resources docs .build/docs || { echo 'The docs are stale: run make docs.'; exit 1; }

install:
	for registry in registry.terraform.io registry.opentofu.org; do \
	  $(RELEASE_BUILD) -o "$(HOME)/.terraform.d/plugins/$$registry/throttlesafe/throttlesafe/$(VERSION)/$(HOST)/$(NAME)_v$(VERSION)" || exit; \
	done

# GPG_KEY, if set, signs the checksums.
dist:
	rm -rf $(DIST)/$(NAME)_* .build/dist
	mkdir -p $(DIST)
	for platform in $(PLATFORMS); do \
	  export GOOS=$${platform%_*} GOARCH=$${platform#*_} CGO_ENABLED=0; \
	  binary=.build/dist/$$platform/$(NAME)_v$(VERSION)$$(go env GOEXE); \
	  $(RELEASE_BUILD) -trimpath -o $$binary && zip -qj $(DIST)/$(NAME)_$(VERSION)_$$platform.zip $$binary || exit; \
	done
	echo '{"version": 1, "metadata": {"protocol_versions": ["6.0"]}}' > $(DIST)/$(NAME)_$(VERSION)_manifest.json
	cd $(DIST) && shasum -a 256 $(NAME)_*.zip $(NAME)_*.json > $(NAME)_$(VERSION)_SHA256SUMS
	$(if $(GPG_KEY),gpg --local-user '$(GPG_KEY)' --detach-sign --no-armor $(DIST)/$(NAME)_$(VERSION)_SHA256SUMS)

dist-all:
	$(MAKE) dist PLATFORMS='linux_amd64 linux_arm64 darwin_amd64 darwin_arm64 windows_amd64'
