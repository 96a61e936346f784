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

# for_target TARGET COMMAND...
for_target() {
	local os arch static cgo=0
	IFS=- read -r os arch static <<<"$1"
	if [[ $os == linux && -z $static ]]; then cgo=1; fi
	CGO_ENABLED=$cgo GOOS=$os GOARCH=$arch "${@:2}"
}

# build TARGET FILE; `bench version` names the commit whatever GOFLAGS says.
build() { for_target "$1" go build -trimpath -buildvcs=auto -ldflags='-s -w' -o "$2" ./cmd/bench; }

for target; do
	if [[ $target == linux-* && $target != *-static && $target != "$(go env GOHOSTOS)-$(go env GOHOSTARCH)" ]]; then
		echo "skipping $target: its NVML build needs such a machine" >&2
		continue
	fi
	name="servebench-$version-$target"
	mkdir "$work/$name"
	build "$target" "$work/$name/bench"
	# bench sends a Linux build of itself to hosts and pods, most of which are amd64.
	if [[ $target != linux-amd64* ]]; then build linux-amd64-static "$work/$name/bench-linux-amd64"; fi
	for_target "$target" scripts/notices.sh >"$work/$name/THIRD_PARTY_NOTICES"
	# The manual, and the files that it links to.
	tar -cf - LICENSE README.md CHANGELOG.md docs schemas examples deploy Dockerfile results/reference | tar -xf - -C "$work/$name"
	tar -czf "$dist/$name.tar.gz" -C "$work" "$name"
	echo "$dist/$name.tar.gz"
done
cd "$dist"
if command -v sha256sum >/dev/null; then sha256sum ./*.tar.gz; else shasum -a 256 ./*.tar.gz; fi >SHA256SUMS
