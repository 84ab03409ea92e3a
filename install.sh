#!/bin/sh
# Installs or upgrades rocmup for one user, without root.
# Nothing runs before the last line, so a download that is cut short does nothing.
set -eu

usage() {
	cat <<'END'
usage: install.sh [VERSION] [--no-toolchain] [--no-modify-path]
                  [--tarball FILE|URL [--sha256 HEX] | --git URL [--ref REF]]

Installs rocmup into $ROCMUP_HOME (default: ~/.local/share/rocmup), sets up your
shell, and installs a ROCm toolchain. Run it again to upgrade rocmup.

  VERSION           the ROCm release to install (default: the newest that suits
                    this machine, unless a toolchain is installed already)
  --no-toolchain    install rocmup alone
  --no-modify-path  leave the shell's start-up files alone
  --tarball SOURCE  take rocmup from a release tarball; needs no Go
  --sha256 HEX      the tarball's checksum (default: from SHA256SUMS beside it)
  --git URL         build rocmup from a clone of URL
  --ref REF         the branch or tag to clone

Without --tarball or --git, it installs the checkout or release that it lies in.
END
}

say() { printf '%s\n' "$*" >&2; }

# fail MESSAGE [NEXT_STEP]
fail() {
	say "install.sh: $1"
	[ $# -lt 2 ] || printf '\t%s\n' "$2" >&2
	exit "${failure_status:-1}"
}

misuse() {
	failure_status=2
	fail "$1" "run: install.sh --help"
}

have() { command -v "$1" >/dev/null 2>&1; }

# A URL may hold a password.
shown() { printf '%s' "$1" | sed 's|://[^/]*@|://|'; }

read_arguments() {
	version='' toolchain=yes setup_flag='' tarball='' sha256='' git_url='' git_ref=''
	while [ $# -gt 0 ]; do
		case $1 in
		-h | --help) usage && exit ;;
		--no-toolchain) toolchain=no ;;
		--no-modify-path) setup_flag=$1 ;;
		--tarball=* | --sha256=* | --git=* | --ref=*) set_option "${1%%=*}" "${1#*=}" ;;
		--tarball | --sha256 | --git | --ref) set_option "$1" "${2-}" && shift ;;
		-*) misuse "unknown option $1" ;;
		*.tar.gz) tarball=$1 ;;
		*://* | *@*:* | *.git) git_url=$1 ;;
		*)
			[ -z "$version" ] || misuse "give one VERSION, not both $version and $1"
			version=$1
			;;
		esac
		shift
	done
	[ -z "$version" ] || [ $toolchain = yes ] || misuse "give either a VERSION or --no-toolchain"
	[ -z "$tarball" ] || [ -z "$git_url" ] || misuse "give either --tarball or --git"
	[ -z "$sha256" ] || [ -n "$tarball" ] || misuse "--sha256 goes with --tarball"
	[ -z "$git_ref" ] || [ -n "$git_url" ] || misuse "--ref goes with --git"
}

set_option() {
	[ -n "$2" ] || misuse "$1 needs a value"
	case $1 in
	--tarball) tarball=$2 ;;
	--sha256) sha256=$2 ;;
	--git) git_url=$2 ;;
	--ref) git_ref=$2 ;;
	esac
}

# The same rules as rocmup's own, applied before anything is built or written.
find_home() {
	if [ -z "${ROCMUP_HOME-}" ]; then
		case ${XDG_DATA_HOME-} in
		/*) ROCMUP_HOME=$XDG_DATA_HOME/rocmup ;;
		*) ROCMUP_HOME=${HOME:+$HOME/.local/share/rocmup} ;;
		esac
	fi
	case $ROCMUP_HOME in
	'') fail "cannot find rocmup's home: neither HOME nor ROCMUP_HOME is set" "run: export ROCMUP_HOME=/some/directory" ;;
	\~*) refuse_home "no shell has expanded its ~" ;;
	/*) ;;
	*) ROCMUP_HOME=$PWD/$ROCMUP_HOME ;;
	esac
	case $ROCMUP_HOME in
	*[[:space:]]*) refuse_home "it contains white space, and hipcc builds shell commands without quoting" ;;
	*:*) refuse_home "it contains ':', which separates the entries of PATH and LD_LIBRARY_PATH" ;;
	*,*) refuse_home "it contains ',', at which the compiler splits the linker's arguments" ;;
	*[\"\'\`\\\$\&\|\;\<\>\(\)\[\]\{\}\*\?\!\#]*) refuse_home "it contains a shell character, and hipcc builds shell commands without quoting" ;;
	esac
	existing=$ROCMUP_HOME
	while [ ! -e "$existing" ]; do existing=$(dirname "$existing"); done
	if [ ! -d "$existing" ] || [ ! -w "$existing" ]; then refuse_home "$existing is not a directory that you can write"; fi
	if [ "$(id -u)" = 0 ] && [ "$(stat -Lc %u "$existing")" != 0 ] &&
		{ [ "$existing" = "$ROCMUP_HOME" ] || [ -n "${SUDO_UID-}" ]; }; then
		fail "cannot write to \"$existing\" as root: it belongs to another user, who could not change root's files later" \
			"run install.sh as that user, without sudo: rocmup needs no root"
	fi
	# Whoever may read the home may read what is put in it.
	for who in g o; do
		[ -z "$(find -H "$ROCMUP_HOME" -prune -perm -$who=r 2>/dev/null)" ] || umask $who+rx
	done
	export ROCMUP_HOME
}

refuse_home() { fail "cannot use \"$ROCMUP_HOME\" as rocmup's home: $1" "run: export ROCMUP_HOME=/a/plain/path"; }

# Each of the next functions leaves the directory of the two programs in $programs.
find_programs() {
	if [ -n "$tarball" ]; then
		from_tarball
	elif [ -n "$git_url" ]; then
		from_git
	else
		# When the script is piped, $0 is the shell, and the working directory is anybody's.
		script=$(readlink -f -- "$0" 2>/dev/null) && grep -qs '^# Installs or upgrades rocmup' "$script" || script=/nowhere/install.sh
		if [ -f "${script%/*}/cmd/rocmup/main.go" ]; then
			from_source "${script%/*}"
		elif [ -f "${script%/*}/bin/rocmup" ]; then
			from_release "${script%/*}"
		else
			misuse "this script lies in no checkout or release of rocmup: name one with --git URL or --tarball FILE"
		fi
	fi
}

from_source() {
	get_go="get Go $(sed -n 's/^go //p' "$1/go.mod") or later from https://go.dev/dl/ (unpack it anywhere, and put its bin on PATH), or use a release: install.sh --tarball FILE"
	if ! have go; then
		[ ! -x /usr/local/go/bin/go ] || get_go="$get_go
	to use the Go in /usr/local/go, run: export PATH=/usr/local/go/bin:\$PATH"
		fail "cannot build rocmup: there is no go on PATH" "$get_go"
	fi
	say "Building rocmup in $1 ..."
	programs=$work/programs
	(cd "$1" && build ./cmd/rocmup && build ./cmd/rocmup-shim) ||
		fail "cannot build rocmup with $(cd / && go version)" "if that is too old, $get_go"
}

build() { CGO_ENABLED=0 GOWORK=off go build -buildvcs=false -ldflags='-s -w' -o "$programs/" "$@"; }

from_git() {
	have git || fail "cannot clone $(shown "$git_url"): there is no git on PATH" "install git, or use a release: install.sh --tarball FILE"
	say "Cloning $(shown "$git_url") ..."
	git -c advice.detachedHead=false clone --quiet --single-branch ${git_ref:+--branch "$git_ref"} -- "$git_url" "$work/source" ||
		fail "cannot clone $(shown "$git_url")" "check the URL and the ref"
	[ -f "$work/source/cmd/rocmup/main.go" ] || fail "$(shown "$git_url") is not rocmup's repository" "check the URL and the ref"
	from_source "$work/source"
}

from_tarball() {
	name=${tarball##*/}
	fetch "$tarball" "$work/release.tar.gz" || fail "cannot fetch $(shown "$tarball")" "check the path or URL"
	if [ -z "$sha256" ] && fetch "${tarball%"$name"}SHA256SUMS" "$work/SHA256SUMS" 2>/dev/null; then
		sha256=$(tr -d '\r' <"$work/SHA256SUMS" | awk -v name="$name" '$2 == name || $2 == "*" name || $2 == "./" name { print $1; exit }')
	fi
	[ -n "$sha256" ] || fail "cannot verify $name: no SHA256SUMS beside it has its checksum" "put the release's SHA256SUMS there, or add: --sha256 HEX"
	actual=$(sha256sum <"$work/release.tar.gz")
	[ "${actual%% *}" = "$(printf '%s' "$sha256" | tr A-F a-f)" ] ||
		fail "$name has the checksum ${actual%% *}, not $sha256; nothing was installed" "fetch the tarball again"
	say "Verified the checksum of $name."
	mkdir "$work/release"
	tar -xzf "$work/release.tar.gz" -C "$work/release" --strip-components=1 --no-same-owner || fail "cannot unpack $name" "fetch the tarball again"
	from_release "$work/release"
}

from_release() {
	(cd "$1" && sha256sum -c SHA256SUMS >/dev/null) ||
		fail "the release's files do not match their checksums; nothing was installed" "fetch the tarball again"
	programs=$1/bin
}

# fetch SOURCE FILE
fetch() {
	case $1 in
	http://* | https://*)
		if have curl; then
			curl --fail --silent --show-error --location --proto-redir "=https,${1%%:*}" --retry 3 --output "$2" "$1"
		elif have wget; then
			wget --quiet --output-document "$2" "$1"
		else
			fail "cannot download $(shown "$1"): there is neither curl nor wget on PATH" "download it yourself, and run: install.sh --tarball FILE"
		fi
		;;
	*) cp -- "${1#file://}" "$2" ;;
	esac
}

# A rename replaces a program that is running, and never leaves half of one.
install_programs() {
	bin=$ROCMUP_HOME/bin
	mkdir -p "$bin"
	for program in rocmup-shim rocmup; do
		if ! { cp "$programs/$program" "$bin/.$program.$$" && chmod +x "$bin/.$program.$$" && sync "$bin/.$program.$$"; }; then
			fail "cannot write to $bin" "free some space there, or set ROCMUP_HOME"
		fi
	done
	installed=$("$bin/.rocmup.$$" --version) || fail "the new rocmup does not run from $bin" "if that is mounted noexec, set ROCMUP_HOME to another place"
	for program in rocmup-shim rocmup; do mv -f "$bin/.$program.$$" "$bin/$program"; done
	say "Installed rocmup ${installed##* } in $bin."
}

clean_up() {
	rm -rf "$work"
	rm -f "$ROCMUP_HOME/bin/.rocmup.$$" "$ROCMUP_HOME/bin/.rocmup-shim.$$"
}

has_toolchain() { [ -n "$(ls "$ROCMUP_HOME/toolchains/" 2>/dev/null)" ]; }

main() {
	read_arguments "$@"
	[ "$(uname -s)" = Linux ] || fail "ROCm runs on Linux, and this is $(uname -s)"
	find_home
	work=$(mktemp -d)
	trap clean_up EXIT
	trap 'exit 1' HUP INT TERM
	find_programs
	install_programs
	activate=$("$bin/rocmup" self setup ${setup_flag:+"$setup_flag"})

	if [ $toolchain = yes ] && { [ -n "$version" ] || ! has_toolchain; }; then
		"$bin/rocmup" install ${version:+"$version"} ||
			fail "rocmup is installed, but the toolchain is not" "run: $activate; rocmup install${version:+ "'$version'"}"
	fi
	printf '\nTo use rocmup in this shell, run:\n\n    %s\n\nThen:\n\n' "$activate"
	if has_toolchain; then
		echo "    rocmup doctor             check this machine and the toolchain"
	else
		echo "    rocmup install            install the newest ROCm that suits this machine"
	fi
	echo "    rocmup list --available   see every release"
}

# When the script is piped, stdin is the script.
main "$@" </dev/null
