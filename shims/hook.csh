# The same as hook.sh, for tcsh. An alias is unknown on the line that defines
# it, and an eval makes all this one line: hence the inner evals.
set __rocmup_files = ( __WATCHED__ );
set __rocmup_command = ( __REFRESH__ );
alias __rocmup_look 'set __rocmup_now = x$cwd:q; if ( $?ROCMUP_TOOLCHAIN ) eval '\''set __rocmup_now = $ROCMUP_TOOLCHAIN:q$__rocmup_now:q'\';
alias __rocmup_refresh 'if ( -x $__rocmup_command[1]:q ) eval __rocmup_apply';
alias __rocmup_apply 'eval "`$__rocmup_command:q`"';
alias __rocmup_check 'if ( x$__rocmup_now:q != x$__rocmup_seen:q || __CHANGED__ ) eval __rocmup_refresh';
alias __rocmup_follow 'eval __rocmup_look; eval __rocmup_check';
if ( $?tcsh && __WANTED__ && ! $?__rocmup_seen ) eval 'alias precmd "__rocmup_follow;`alias precmd`"; alias cwdcmd "__rocmup_follow;`alias cwdcmd`"';
eval __rocmup_look;
eval 'set __rocmup_seen = $__rocmup_now:q';
