#!/usr/bin/env bash
# Usage: download-nomad.sh VERSION DIR
#
# Puts HashiCorp's build of Nomad in DIR, if its checksum is the published one.
# NOMAD_RELEASES names a mirror.
set -euo pipefail

version=$1 dir=$2
release=${NOMAD_RELEASES:-https://releases.hashicorp.com/nomad}/$version
archive=nomad_${version}_$(go env GOHOSTOS)_$(go env GOHOSTARCH).zip

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

echo "Downloading $release/$archive"
curl --fail --location --progress-bar --output "$scratch/$archive" "$release/$archive"
published=$(curl --fail --location --silent --show-error "$release/nomad_${version}_SHA256SUMS" |
	awk -v archive="$archive" '$2 == archive { print $1 }')

if command -v sha256sum >/dev/null; then
	actual=$(sha256sum <"$scratch/$archive")
else
	actual=$(shasum -a 256 <"$scratch/$archive")
fi
if [[ ${actual%% *} != "$published" ]]; then
	echo "$archive has the checksum ${actual%% *}, but the published one is ${published:-missing}" >&2
	exit 1
fi

unzip -q "$scratch/$archive" nomad -d "$scratch"
mkdir -p "$dir"
mv "$scratch/nomad" "$dir/nomad"
