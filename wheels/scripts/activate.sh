# shellcheck shell=sh
# Keeps uv from replacing this environment's ROCm builds. PIP_CONSTRAINT would hide pip.conf, so it is extended too.
! command -v _rocmup_lift >/dev/null 2>&1 || _rocmup_lift
_rocmup_guard='@GUARD@'
_rocmup_for="${VIRTUAL_ENV-}"
_rocmup_lift() {
    UV_CONSTRAINT=" ${UV_CONSTRAINT-}" PIP_CONSTRAINT=" ${PIP_CONSTRAINT-}"
    UV_CONSTRAINT="${UV_CONSTRAINT%" $_rocmup_guard"}" PIP_CONSTRAINT="${PIP_CONSTRAINT%" $_rocmup_guard"}"
    UV_CONSTRAINT="${UV_CONSTRAINT# }" PIP_CONSTRAINT="${PIP_CONSTRAINT# }"
    [ -n "$UV_CONSTRAINT" ] || unset UV_CONSTRAINT
    [ -n "$PIP_CONSTRAINT" ] || unset PIP_CONSTRAINT
    [ -z "${_rocmup_wrapped-}" ] || unset -f uv
    unset _rocmup_guard _rocmup_for _rocmup_wrapped
    unset -f _rocmup_lift
}
export UV_CONSTRAINT="${UV_CONSTRAINT:+$UV_CONSTRAINT }$_rocmup_guard"
[ -z "${PIP_CONSTRAINT-}" ] || PIP_CONSTRAINT="$PIP_CONSTRAINT $_rocmup_guard"
# Activating another environment does not run this one's deactivate, so the next uv command lifts the guard.
case $(command -v uv) in /*)
    _rocmup_wrapped=1
    eval 'uv() { [ "${VIRTUAL_ENV-}" = "$_rocmup_for" ] || _rocmup_lift; command uv "$@"; }'
esac
