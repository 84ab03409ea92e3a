# Keeps uv from replacing this environment's ROCm builds. PIP_CONSTRAINT would hide pip.conf, so it is extended too.
functions -q _rocmup_lift; and _rocmup_lift
set -gx UV_CONSTRAINT (string join ' ' -- $UV_CONSTRAINT '@GUARD@')
set -q PIP_CONSTRAINT; and set -gx PIP_CONSTRAINT "$PIP_CONSTRAINT "'@GUARD@'
function _rocmup_lift --on-variable VIRTUAL_ENV --on-variable CONDA_PREFIX
    for name in UV_CONSTRAINT PIP_CONSTRAINT
        set -l rest (string replace -- '@GUARD@' '' "$$name" | string trim)
        if test -n "$rest"
            set -gx $name $rest
        else
            set -e $name
        end
    end
    functions -e _rocmup_lift
end
