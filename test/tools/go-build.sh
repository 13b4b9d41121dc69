#!/usr/bin/env bash
# Usage: go-build.sh WHAT ARGUMENTS...
#
# Runs go build, and shows that it is alive: a first build takes minutes.
set -euo pipefail

echo "Building $1"
shift
go build -v "$@" 2>&1 | {
	fetched=0 compiled=0 shown=0
	while IFS= read -r line; do
		case $line in
		"go: downloading "*) fetched=$((fetched + 1)) ;;
		*[[:space:]]*) echo "$line" >&2 ;;
		*) compiled=$((compiled + 1)) ;;
		esac
		if ((SECONDS - shown >= 10)); then
			shown=$SECONDS
			echo "  ${SECONDS} s: $fetched modules fetched, $compiled packages compiled"
		fi
	done
}
