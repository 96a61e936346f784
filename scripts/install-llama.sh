#!/bin/sh
# Installs llama.cpp under ./.tools, where bench looks for it, unless it is already there.
set -eu

tools=$PWD/.tools

have() { command -v "$1" >/dev/null 2>&1; }

if have llama-server || [ -x "$tools/bin/llama-server" ]; then
	exit 0
fi

package='llama.cpp=*=cpu*'
if [ "$(uname -s)" = Darwin ]; then
	package=llama.cpp # let the solver pick the build that suits the Mac
fi

# Both installers leave the programs in $tools/llama/bin.
with_conda() {
	rm -rf "$tools/llama" # what an interrupted install left
	"$1" create --yes --quiet --prefix "$tools/llama" --override-channels --channel conda-forge "$package"
}

with_pixi() {
	rm -rf "$tools/llama"
	PIXI_HOME=$tools/llama pixi global install --channel conda-forge "$package"
}

# The link to llama-server comes last, as it marks a finished install.
link_programs() {
	"$tools/llama/bin/llama-server" --version || return 1
	mkdir -p "$tools/bin"
	for program in llama-quantize llama-server; do
		ln -sf "../llama/bin/$program" "$tools/bin/$program" || return 1
	done
}

tried=
for installer in micromamba mamba conda pixi brew; do
	have "$installer" || continue
	tried="$tried $installer"
	echo "Installing llama.cpp with $installer" >&2
	case $installer in
	brew) brew install llama.cpp && have llama-server ;;
	pixi) with_pixi && link_programs ;;
	*) with_conda "$installer" && link_programs ;;
	esac && exit 0
done

if [ -n "$tried" ]; then
	echo "Installing llama.cpp failed with:$tried. Mend the error above, or put a llama-server of your own on PATH." >&2
else
	echo "llama-server is missing. Install one of micromamba, mamba, conda, pixi or brew and run this again, or build llama.cpp and put llama-server on PATH." >&2
fi
exit 1
