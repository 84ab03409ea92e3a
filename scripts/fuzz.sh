#!/bin/sh
# Fuzzes every parser briefly. For a longer run:  FUZZTIME=5m scripts/fuzz.sh
set -eu
cd "$(dirname "$0")/.."
export CGO_ENABLED=0

grep -rE --include='*_test.go' --exclude-dir='.?*' -o '^func Fuzz[A-Za-z0-9_]*' . | sort | while IFS=': ' read -r file _ target; do
	echo "fuzzing $target in ${file%/*}"
	if ! log=$(go test -vet=off -run '^$' -fuzz "^$target\$" -fuzztime "${FUZZTIME:-500x}" -fuzzminimizetime 10x "${file%/*}" 2>&1); then
		echo "$log"
		exit 1
	fi
done
