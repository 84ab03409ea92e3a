#!/bin/sh
# Runs gofmt, go vet, golangci-lint and shellcheck, and fetches the last two if need be.
set -eu
cd "$(dirname "$0")/.."
. ./scripts/tools.sh

lint_version=2.12.2
command -v shellcheck >/dev/null || install_packages shellcheck
# conda-forge's build saves the minutes that compiling it takes.
if ! command -v micromamba >/dev/null; then
	install_go_tool github.com/golangci/golangci-lint/v2/cmd/golangci-lint "v$lint_version"
elif [ ! -e "$tools/lint-$lint_version" ]; then
	micromamba create --quiet --yes --prefix "$tools/lint-$lint_version" --channel conda-forge "golangci-lint=$lint_version"
fi
PATH=$tools/lint-$lint_version/bin:$PATH
# A cache that checkouts share names the files of whichever came first, and loses
# their nolint comments once that one is deleted.
export GOLANGCI_LINT_CACHE="$tools/lint-cache"

unformatted=$(git ls-files -z '*.go' | xargs -0 gofmt -l)
if [ -n "$unformatted" ]; then
	printf 'these need gofmt:\n%s\n' "$unformatted" >&2
	exit 1
fi
go mod tidy -diff
go vet ./...
golangci-lint run ./...
# These files are built only under a tag.
golangci-lint run --build-tags reference ./cmd/rocmup
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck -x
echo "lint: clean"
