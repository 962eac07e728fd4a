#!/usr/bin/env bash
# Builds the Pulumi CLI, its YAML host and its Terraform bridge into DIR/bin.
# Their modules hold replace lines, so go install cannot; a scratch module can.
set -euo pipefail
bridge=github.com/pulumi/pulumi-terraform-bridge/v3
bridge_version=v3.133.0
yaml=github.com/pulumi/pulumi-yaml

mkdir -p "$1/module" "$1/bin"
cd "$1/module"
rm -f go.mod go.sum
source=$(go env GOMODCACHE)/$bridge@$bridge_version
(cd / && go mod download $bridge@$bridge_version)
grep -vE 'terraform-provider-(tls|random)' "$source/go.mod" > go.mod
cat "$source/go.sum" > go.sum
go mod edit -module=scratch -require=$bridge@$bridge_version

version() { go list -mod=mod -m -f '{{.Version}}' "$1"; }
build() { go build -mod=mod -ldflags="-s -w -X $3" -o "../bin/$1" "$2"; }
build pulumi-resource-terraform-provider $bridge/dynamic $bridge/dynamic/version.version=v1.0.0
build pulumi-language-yaml $yaml/cmd/pulumi-language-yaml "$yaml/pkg/version.Version=$(version $yaml)"
# The bridge needs tablewriter 1, and the CLI's Markdown renderer the release before it.
go mod edit -replace=github.com/olekukonko/tablewriter=github.com/olekukonko/tablewriter@v0.0.5
build pulumi github.com/pulumi/pulumi/pkg/v3/cmd/pulumi \
  "github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=$(version github.com/pulumi/pulumi/pkg/v3)"
