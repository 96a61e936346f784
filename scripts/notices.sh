#!/usr/bin/env bash
# Prints the licences of all that is linked into bench for this GOOS and GOARCH, since they ask to travel with a binary.
set -euo pipefail
cd "$(dirname "$0")/.."

# licences FOLDER
licences() {
	find "$1" -maxdepth 1 -type f \( -iname '*licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) ! -name '*.go' "${@:2}"
}

# section NAME FOLDER prints the folder's licences, and those that it keeps for code it took from elsewhere.
section() {
	printf '\n==== %s\n\n' "$1"
	licences "$2" -exec cat {} +
	if [[ -d $2/THIRD_PARTY_LICENSES ]]; then cat "$2"/THIRD_PARTY_LICENSES/*; fi
	# Its LICENSE only offers a choice. This is the one taken, with the credit that it asks for.
	if [[ $1 == github.com/golang/freetype ]]; then
		printf '\nThis software is based in part on the work of the FreeType Team, and uses it under the FreeType License.\n\n'
		cat "$2/licenses/ftl.txt"
	fi
}

section Go "$(go env GOROOT)"
# A package may have a licence of its own, in any folder up to its module's.
go list -deps -f '{{if and .Module (not .Module.Main)}}{{.Module.Path}} {{.ImportPath}} {{.Dir}}{{end}}' ./cmd/bench |
	while read -r module package dir; do
		while [[ $package != "$module" ]]; do
			echo "folder $package $dir"
			package=${package%/*} dir=${dir%/*}
		done
		echo "module $module $dir"
	done | LC_ALL=C sort -u -k 2 |
	while read -r kind name dir; do
		if [[ -n $(licences "$dir") ]]; then
			section "$name" "$dir"
		elif [[ $kind == module ]]; then
			echo "$name has no licence file" >&2
			exit 1
		fi
	done
