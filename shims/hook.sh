# shellcheck shell=sh disable=SC2016,SC2043,SC3013
# Follows cd, pin edits and `rocmup use`. Looking uses builtins only, so no
# process starts while nothing has changed. Words in __CAPITALS__ are filled in.
case $- in __WANTED__)
  __rocmup_read() {
    [ -f "$1" ] && [ -r "$1" ] || return 1;
    __rocmup_now="$__rocmup_now|${1##*/}|";
    while IFS= read -r __rocmup_line || [ -n "$__rocmup_line" ]; do
      # A lock file's packages are many, and choose nothing.
      [ "$__rocmup_line" != '[[package]]' ] || break;
      __rocmup_now="$__rocmup_now$__rocmup_line|";
    done < "$1";
  };
  __rocmup_look() {
    __rocmup_now="${ROCMUP_TOOLCHAIN-}|${ROCMUP_HOME-}";
    # The host has gained or lost an OpenCL driver.
    if [ -n "${OCL_ICD_VENDORS-}" ] && [ __VENDORS__ -nt "$OCL_ICD_VENDORS" ]; then __rocmup_now="$__rocmup_now|icd"; fi;
    for __rocmup_file in __WATCHED__; do
      __rocmup_read "$__rocmup_file" || :;
    done;
    # Going up by .. takes the real way, as rocmup does, whatever links led here.
    __rocmup_dir=.;
    while :; do
      for __rocmup_file in __PINS__; do
        if __rocmup_read "$__rocmup_dir/$__rocmup_file"; then
          __rocmup_read "$__rocmup_dir/__LOCK__" || :;
          return 0;
        fi;
      done;
      if [ ! -d "$__rocmup_dir/.." ] || [ "$__rocmup_dir" -ef "$__rocmup_dir/.." ]; then return 0; fi;
      __rocmup_dir="$__rocmup_dir/..";
    done;
  };
  __rocmup_follow() {
    __rocmup_look;
    if [ "$__rocmup_now" != "${__rocmup_seen-}" ] && [ -x __ROCMUP__ ]; then
      __rocmup_seen=$__rocmup_now;
      eval "$(__REFRESH__ --no-hook || :)";
    fi;
  };
  __rocmup_prompt() { set -- "$?"; __rocmup_follow; return "$1"; };
  # Only a change made by this very call counts: `ROCMUP_TOOLCHAIN=6 rocmup current` must leave the shell alone.
  __rocmup_call() {
    __rocmup_look;
    __rocmup_before=$__rocmup_now;
    if __ROCMUP__ "$@"; then set -- 0; else set -- "$?"; fi;
    __rocmup_look;
    [ "$__rocmup_now" = "$__rocmup_before" ] || __rocmup_follow;
    return "$1";
  };
  alias rocmup > /dev/null 2>&1 || eval 'rocmup() { __rocmup_call "$@"; }';
  if [ -n "${ZSH_VERSION-}" ]; then
    eval 'autoload -Uz add-zsh-hook; for __rocmup_file in precmd preexec chpwd; do add-zsh-hook $__rocmup_file __rocmup_follow; done';
  else
    # A cd of the user's own stays. Bash then follows at the next prompt.
    for __rocmup_file in cd ${BASH_VERSION:+pushd} ${BASH_VERSION:+popd}; do
      case $(LC_ALL=C command -V "$__rocmup_file") in "$__rocmup_file is a shell builtin")
        eval "$__rocmup_file() { command $__rocmup_file \"\$@\" && __rocmup_follow; }";;
      esac;
    done;
    case ${BASH_VERSION:+bash}:${PROMPT_COMMAND-} in
      :* | *__rocmup_prompt*) ;;
      *) PROMPT_COMMAND="__rocmup_prompt${PROMPT_COMMAND:+;$PROMPT_COMMAND}";;
    esac;
  fi;
  __rocmup_look;
  __rocmup_seen=$__rocmup_now;;
esac;
