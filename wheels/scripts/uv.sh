#!/bin/sh
# rocmup wrote this. It runs your uv, and gives `uv pip` this environment's pins. `rocmup wheels --unguard` removes it.
# shellcheck disable=SC3013 # Every shell on Linux has -ef.
own=$(cd "${0%/*}/.." && pwd)
target=${VIRTUAL_ENV:-${CONDA_PREFIX:-$own}} previous=
for word; do
    case $previous=$word in
    --python=* | -p=*) [ ! -e "$word" ] || target=${word%/bin/python*} ;;
    *=--python=*) word=${word#*=} && [ -e "$word" ] && target=${word%/bin/python*} ;;
    *=--target* | *=--prefix*) target=/ ;;
    esac
    previous=$word
done
pins=$own/etc/rocmup/constraints.txt
case " $* " in *" pip install "* | *" pip sync "*)
    if [ "$target" -ef "$own" ] && [ -f "$pins" ]; then
        # uv splits the variable at spaces.
        UV_CONSTRAINT="${UV_CONSTRAINT:+$UV_CONSTRAINT }file://$(printf %s "$pins" | sed 's/%/%25/g; s/ /%20/g; s/#/%23/g; s/?/%3F/g')"
        export UV_CONSTRAINT
    fi
esac
IFS=:
set -f
for dir in $PATH; do
    if [ -f "$dir/uv" ] && [ -x "$dir/uv" ] && ! head -c 40 "$dir/uv" | grep -q 'rocmup wrote'; then
        exec "$dir/uv" "$@"
    fi
done
echo "uv: command not found" >&2
exit 127
