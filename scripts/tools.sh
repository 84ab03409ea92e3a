# shellcheck shell=sh
# Fetches what the tests and the linters need. Source it from the top of the checkout.

command -v go >/dev/null || {
	echo "the tests need Go $(sed -n 's/^go //p' go.mod) or later: see https://go.dev/doc/install" >&2
	exit 1
}
tools=$PWD/.tools
mkdir -p "$tools"
export CGO_ENABLED=0 PATH="$tools/bin:$PATH:/usr/sbin:/sbin"
# The release build uses -trimpath. With it everywhere, the linter, the tests, the release and a clone in another
# directory share one compilation of each package.
GOFLAGS="$(go env GOFLAGS) -trimpath"
export GOFLAGS

# install_packages NAME..: installs those that are missing, if it may.
install_packages() {
	if ! command -v dpkg-query >/dev/null; then
		echo "this is no Debian: what needs a program that is missing is skipped" >&2
		return
	fi
	for package; do
		shift
		[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || set -- "$@" "$package"
	done
	[ $# -gt 0 ] || return 0
	if [ "$(id -u)" != 0 ]; then
		printf 'without root, what needs these is skipped; to have them, run:\n\tsudo apt install %s\n' "$*" >&2
		return
	fi
	update_package_lists
	DEBIAN_FRONTEND=noninteractive run_apt install --no-install-recommends "$@" >/dev/null
}

# update_package_lists: does so once, if it may. A third party's source that is down is no reason to stop.
update_package_lists() {
	if [ -z "${lists_updated-}" ] && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
		run_apt update || true
	fi
	lists_updated=yes
}

# In CI the linters fetch their tools while the tests fetch theirs, and apt does not wait for its own locks.
run_apt() { flock "$tools" apt-get -qq "$@"; }

# install_go_tool PACKAGE VERSION: builds it into .tools once.
install_go_tool() {
	stamp=$tools/${1##*/}@$2
	[ -e "$stamp" ] && return
	echo "building ${1##*/} $2" >&2
	GOBIN=$tools/bin go install "$1@$2"
	: >"$stamp"
}
