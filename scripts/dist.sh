#!/usr/bin/env bash
# Builds dist/servebench-VERSION-TARGET.tar.gz for each target named, and their checksums.
# A Linux target without -static reads GPUs through NVML, which needs cgo and so a Linux machine of that kind.
set -euo pipefail
cd "$(dirname "$0")/.."

dist=${DIST:-dist}
version=$(git describe --tags --always --dirty 2>/dev/null || echo devel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$dist"

# build TARGET FILE
build() {
	local os arch static cgo=0
	IFS=- read -r os arch static <<<"$1"
	if [[ $os == linux && -z $static ]]; then cgo=1; fi
	CGO_ENABLED=$cgo GOOS=$os GOARCH=$arch go build -trimpath -ldflags='-s -w' -o "$2" ./cmd/bench
}

# The linked modules' licences ask to travel with a binary.
notices() {
	{
		echo "Go $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/bench | sort -u
	} | while read -r module dir; do
		printf '\n==== %s\n\n' "$module"
		find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) -exec cat {} +
	done
}
notices >"$work/THIRD_PARTY_NOTICES"

for target; do
	if [[ $target == linux-* && $target != *-static && $target != "$(go env GOHOSTOS)-$(go env GOHOSTARCH)" ]]; then
		echo "skipping $target: its NVML build needs such a machine" >&2
		continue
	fi
	name="servebench-$version-$target"
	mkdir "$work/$name"
	build "$target" "$work/$name/bench"
	# On a cluster, bench sends a Linux build of itself to its pods.
	if [[ $target != linux-* ]]; then build linux-amd64-static "$work/$name/bench-linux-amd64"; fi
	cp -R LICENSE README.md docs schemas "$work/THIRD_PARTY_NOTICES" "$work/$name/"
	tar -czf "$dist/$name.tar.gz" -C "$work" "$name"
	echo "$dist/$name.tar.gz"
done
cd "$dist"
if command -v sha256sum >/dev/null; then sha256sum ./*.tar.gz; else shasum -a 256 ./*.tar.gz; fi >SHA256SUMS
