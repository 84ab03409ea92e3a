# Keeps uv from replacing this environment's ROCm builds.
if (! $?_rocmup_earlier) set _rocmup_earlier = ""
if ("`printenv UV_CONSTRAINT`" !~ *'@GUARD@'*) set _rocmup_earlier = "`printenv UV_CONSTRAINT`"
set _rocmup_deactivate = "`alias deactivate`"
if ("$_rocmup_earlier" == "") then
    setenv UV_CONSTRAINT '@GUARD@'
    alias deactivate 'unsetenv UV_CONSTRAINT; '$_rocmup_deactivate:q
else
    setenv UV_CONSTRAINT "$_rocmup_earlier "'@GUARD@'
    alias deactivate 'setenv UV_CONSTRAINT "$_rocmup_earlier"; '$_rocmup_deactivate:q
endif
