#!/bin/sh
# ./test.sh          runs the quick set, which needs no network once its tools are installed
# ./test.sh --all    runs every test, and every fuzzer briefly
# ./test.sh ARGS..   passes ARGS to go test, and leaves no test out for being slow:  ./test.sh ./e2e -run Bisect
#
# As root on Debian or Ubuntu it first installs the programs that the tests drive. As another user it says which tests
# it skips because one is missing. With CI set, a test that would be skipped fails, unless it reads ../shared.
set -eu
cd "$(dirname "$0")"
. ./scripts/tools.sh

install_packages apt-utils binutils bzip2 clinfo curl fish g++ gpg gpg-agent libdrm-amdgpu1 libelf1 libnuma1 libpci3 \
	perl python3 python3-venv python3-yaml strace tcsh util-linux xfsprogs xz-utils zsh zstd
if [ $# -gt 0 ]; then
	# The commands of these are slowTools in testkit/need.go. Some slow tests read apt's lists too.
	update_package_lists
	install_packages ccache cmake createrepo-c debootstrap dnf environment-modules git lld llvm make man-db \
		meson pkgconf rpm rpm2cpio
fi
install_go_tool gotest.tools/gotestsum v1.13.0

# Root keeps the tests' files in memory if there is enough: TEST_TMPFS is the size, or empty for the disk.
if [ $# -gt 0 ]; then gigabytes=16; else gigabytes=2; fi
if [ "$(awk '$1 == "MemAvailable:" { print int($2 / 1048576) }' /proc/meminfo)" -ge $((gigabytes + 3)) ]; then
	export TEST_TMPFS="${TEST_TMPFS-${gigabytes}g}"
fi
# A namespace takes the mounts of a killed run with it.
if unshare --mount true 2>/dev/null; then isolated='unshare --mount'; else isolated=''; fi

# Most tests wait for programs that they start, so more run at once than there are cores. scripts/lint.sh runs go vet.
run_tests() {
	$isolated gotestsum --format pkgname --format-hide-empty-pkg --jsonfile "$tools/last-run.json" \
		${summary:+"$summary"} -- -vet=off -count=1 -timeout 30m -parallel 4 "$@"
}

case ${1-} in
'')
	summary=--hide-summary=skipped run_tests -short ./...
	echo "That was the quick set. To add real ROCm builds, the exhaustive tests and the fuzzers, run: ./test.sh --all"
	;;
--all)
	shift
	run_tests "$@" ./...
	scripts/fuzz.sh
	;;
*) run_tests "$@" ;;
esac
