CONFIG ?= restock.yaml
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

# Tools are pinned here and installed under .tools, so that go.mod stays free of them.
TOOLS := $(CURDIR)/.tools
CDK_VERSION := 2.1149.0
LINT_VERSION := v2.15.0
IAM_SIMULATE_VERSION := 0.1.173
# What iam-simulate knows of AWS, and how it reads policies. It would take the newest of each.
IAM_SIMULATE_PARTS := iam-data@0.21.202609261 iam-policy@0.1.109 iam-utils@0.1.82
IAM_SIMULATE_DIR := $(TOOLS)/iam-simulate-$(IAM_SIMULATE_VERSION)
CDK_DIR := $(TOOLS)/cdk-$(CDK_VERSION)
LINT_DIR := $(TOOLS)/golangci-lint-$(LINT_VERSION)
TOFU_PACKAGES := opentofu=1.11.5 terraform-provider-aws=6.46.0 terraform-provider-external=2.4.0
TOFU_DIR := $(TOOLS)/tofu-$(subst $() ,-,$(filter-out opentofu terraform-%,$(subst =, ,$(TOFU_PACKAGES))))
KUBE_PACKAGES := kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 kubernetes-helm=4.2.0
KUBE_DIR := $(TOOLS)/kube-$(subst $() ,-,$(filter-out etcd kubernetes-%,$(subst =, ,$(KUBE_PACKAGES))))
PYTHON_TOOLS := ministack-1.5.33 cfn-lint-1.58.0 awscli-1.45.11
TOOLS_PATH := $(subst : ,:,$(PYTHON_TOOLS:%=$(TOOLS)/%/bin:))$(CDK_DIR)/node_modules/.bin

export CDK_DISABLE_CLI_TELEMETRY := true
export CDK_DISABLE_VERSION_CHECK := true
CDK = "$(CDK_DIR)/node_modules/.bin/cdk" --no-notices --context config="$(CONFIG)"

.PHONY: build demo test-short test test-race test-deploy test-terraform test-cluster test-release test-real bench lint synth bootstrap deploy destroy dist reference
.PHONY: deploy-tools cdk-cli iam-simulate python-tools tofu kube-tools linter

# The module is not published, so `go install` needs Git to be told where the clone is:
#   GOPRIVATE=github.com/restock/restock GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 \
#   GIT_CONFIG_KEY_0="url.file://$PWD.insteadOf" GIT_CONFIG_VALUE_0=https://github.com/restock/restock \
#   go install github.com/restock/restock/cmd/restock@$(git rev-parse HEAD)
build:
	go build -o bin/restock ./cmd/restock

demo: build
	bin/restock demo $(if $(ZIP),"$(ZIP)")

# The rest synthesize templates, which takes Node, and the CDK is slow to compile twice.
GO_ONLY = $$(go list ./... | grep -v -e /infra -e /internal/test/e2e -e /stack/released -e /tools/dist)

# -skip names the long tests that -short keeps for the race detector's sake.
test-short:
	go test -short -skip 'EveryCall|AThousand' $(GO_ONLY)

# The linter runs vet. Each `go test` would run it again, over every dependency.
GO_TEST = go test -vet off
DEPLOY_TEST = PATH="$(TOOLS_PATH):$$PATH" IAM_SIMULATE_MODULES="$(IAM_SIMULATE_DIR)/node_modules" \
	$(GO_TEST) -tags deploy -count 1 -timeout 40m -v ./internal/test/e2e

test:
	$(GO_TEST) -timeout 20m ./...

test-race:
	CGO_ENABLED=1 $(GO_TEST) -timeout 20m -short -race $(GO_ONLY)

test-deploy: deploy-tools
	$(DEPLOY_TEST) -run '^TestDeploy'

# The Terraform module, from a release archive: fmt, validate, its own tests, and a deployment's life on MiniStack.
test-terraform: TOOLS_PATH := $(TOFU_DIR)/bin:$(TOOLS_PATH)
test-terraform: python-tools tofu
	$(DEPLOY_TEST) -run '^TestTerraformModule'

# The tests that need helm, or a kube-apiserver on loopback, in whichever package they are.
test-cluster: kube-tools
	PATH="$(KUBE_DIR)/bin:$$PATH" $(GO_TEST) -tags deploy -count 1 -timeout 10m -v -run '^TestCluster' \
		$$(grep -rl --include '*_test.go' '^func TestCluster' ./internal | xargs -n 1 dirname | sort -u)

# The ways to install restock, and upgrades from releases before the last.
test-release: deploy-tools
	$(DEPLOY_TEST) -run '^TestRelease'

# Needs Debian's packages, PyPI, npm, and cosign 3, oras, kustomize, helm 4, actionlint and tofu on PATH.
# tofu must be conda-forge's opentofu, with terraform-provider-aws in the same environment.
test-real: python-tools
	PATH="$(TOOLS_PATH):$$PATH" go test -tags real -count 1 -timeout 40m -v -run '^TestReal' ./internal/test/e2e

bench:
	go run ./internal/tools/bench $(BENCH)

# Its govet is `go vet`, with every build tag.
lint: linter
	"$(LINT_DIR)/golangci-lint" run

synth: cdk-cli
	$(CDK) synth --quiet

bootstrap: cdk-cli
	$(CDK) bootstrap

# Without a terminal, the CDK cannot ask for confirmation.
deploy: cdk-cli
	$(CDK) deploy $$([ -t 0 ] || echo --require-approval never)

# The last line lists the repositories that were kept.
destroy: cdk-cli build
	bin/restock plan --destroy --if-deployed --config "$(CONFIG)"
	$(CDK) destroy $$([ -t 0 ] || echo --force)
	bin/restock plan --destroy --if-deployed --config "$(CONFIG)"

dist:
	go run ./internal/tools/dist -version "$(VERSION)" $(PLATFORMS)

# The generated files of docs/: commands.md, configuration.md, findings.md, states.md and the schema.
reference:
	go run ./internal/tools/reference docs

deploy-tools: cdk-cli iam-simulate python-tools

cdk-cli:
	@test -x "$(CDK_DIR)/node_modules/.bin/cdk" || npm install --silent --no-audit --no-fund --prefix "$(CDK_DIR)" aws-cdk@$(CDK_VERSION)

# It is AGPL: the tests run it, and nothing links or ships it.
iam-simulate:
	@test -f "$(IAM_SIMULATE_DIR)/installed" || { npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$(IAM_SIMULATE_DIR)" \
		$(addprefix @cloud-copilot/,iam-simulate@$(IAM_SIMULATE_VERSION) $(IAM_SIMULATE_PARTS)) && touch "$(IAM_SIMULATE_DIR)/installed"; }

# $(call conda,FOLDER,PACKAGES) installs packages from conda-forge, once.
conda = test -f "$(1)/installed" || { \
	command -v micromamba >/dev/null || { echo "micromamba is not on PATH. It installs $(2) from conda-forge." >&2; exit 1; }; \
	rm -rf "$(1)" && micromamba create --quiet --yes --prefix "$(1)" --override-channels --channel conda-forge $(2) && \
	touch "$(1)/installed"; }

tofu:
	@$(call conda,$(TOFU_DIR),$(TOFU_PACKAGES))

kube-tools:
	@$(call conda,$(KUBE_DIR),$(KUBE_PACKAGES))

linter:
	@test -x "$(LINT_DIR)/golangci-lint" || GOBIN="$(LINT_DIR)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

# One environment each, since they pin different versions of botocore.
python-tools:
	@for tool in $(PYTHON_TOOLS); do \
		dir="$(TOOLS)/$$tool"; \
		test -f "$$dir/installed" || { python3 -m venv --clear "$$dir" && "$$dir/bin/pip" install --quiet --no-compile "$${tool%-*}==$${tool##*-}" && touch "$$dir/installed"; } || exit 1; \
	done
