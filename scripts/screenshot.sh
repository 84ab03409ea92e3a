#!/bin/sh
# Makes the README's picture from a real run, on Debian 12 with tmux:  scripts/screenshot.sh > docs/demo.svg
set -eu
cd "$(dirname "$0")/.."

# The run has a /home of its own, so that the picture shows no real user's paths.
if [ $# = 0 ]; then
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	CGO_ENABLED=0 go build -o "$work/" ./cmd/...
	cp "$0" "$work/screenshot.sh"
	unshare --map-root-user --mount "$work/screenshot.sh" "$work"
	exit
fi
mount -t tmpfs none /home
export HOME=/home/me PATH="$1:/usr/bin:/bin" PS1='$ ' TMUX_TMPDIR="$1"
unset ROCMUP_HOME ROCMUP_CACHE XDG_DATA_HOME TMUX
mkdir $HOME && cd $HOME
cat >kernel.hip <<'END'
#include <hip/hip_runtime.h>
#include <cstdio>
__global__ void twice(float *x) { x[threadIdx.x] *= 2; }
int main() { int n; std::puts(hipGetErrorName(hipGetDeviceCount(&n))); }
END
# shellcheck disable=SC2016 # The shell in the picture expands these.
printf '%s\n' "PS1='$ '" 'eval "$(rocmup env --shell bash)"' 'PROMPT_COMMAND="$PROMPT_COMMAND; tmux wait-for -S prompt"' >.bashrc

tmux new-session -d -x 104 -y 60 bash --noprofile --rcfile .bashrc
tmux wait-for prompt
for line in 'rocmup install 5.2 --gpu gfx906' 'hipcc kernel.hip -o kernel && ./kernel   # this machine has no GPU' \
	'rocmup use system' 'rocmup rollback' 'rocmup list'; do
	sleep 1 # The prompt is drawn after its hook has run.
	tmux send-keys -l "$line"
	tmux send-keys Enter
	tmux wait-for prompt
done
tmux capture-pane -p | expand | sed 's/&/\&amp;/g; s/</\&lt;/g; s/>/\&gt;/g' | awk '
	NF && $0 != "$" { line[++count] = $0 }
	END {
		printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"850\" height=\"%d\" font-family=\"monospace\" font-size=\"13\">\n", count * 18 + 24
		print "<rect width=\"100%\" height=\"100%\" rx=\"6\" fill=\"#1c1f26\"/>"
		for (i = 1; i <= count; i++)
			printf "<text x=\"14\" y=\"%d\" fill=\"%s\" xml:space=\"preserve\">%s</text>\n", i * 18 + 6, line[i] ~ /^\$ / ? "#8fd694" : "#d8dee9", line[i]
		print "</svg>"
	}'
tmux kill-server
