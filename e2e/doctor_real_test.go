package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rocmup/doctor"
	"rocmup/machine/host"
	"rocmup/machine/loader"
	"rocmup/testkit"
	"rocmup/testkit/fakemachine"
	"rocmup/testkit/realrocm"
)

// machineWithRealLibraries is a machine made by hand whose libraries are unknown, so that the real toolchain lacks none.
func machineWithRealLibraries(t *testing.T) *fakemachine.Machine {
	m := fakemachine.New(t)
	m.Remove("/usr/lib")
	// The world's user reads it.
	if err := os.Chmod(filepath.Dir(m.Root), 0o755); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestDoctorOnRealROCm(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, realrocm.Debian12.Installed)
	prefix := w.Home + "/toolchains/5.2.3-debian"
	w.Env["HCC_AMDGPU_TARGET"] = "gfx90a"
	report, kinds := diagnosis(w, "--probe-timeout", "1m")
	if len(doctor.Errors(report.Findings)) > 0 || kinds[0] != "warning no-gpu" ||
		!slices.Contains(report.Probes, doctor.Probe{Name: "compile", GPU: "gfx90a", Result: "ok"}) {
		t.Fatalf("got %+v", report)
	}

	// Real hipcc output, plain and as a code object, against an MI100.
	m := machineWithRealLibraries(t)
	m.GPU(0x738c, 90008, "capability 746037888")
	w.Write("kernel.hip", realrocm.KernelSource)
	w.Sh("hipcc --offload-arch=gfx906 --offload-arch=gfx908:sramecc- kernel.hip -o wrong; " +
		"hipcc --genco --no-gpu-bundle-output --offload-arch=gfx908:xnack- kernel.hip -o right.co").OK()
	if finding := needFinding(w, "error no-code-for-gpu", "--sysroot", m.Root, "--binary",
		"wrong"); !strings.Contains(finding.Evidence, "gfx906, gfx908:sramecc-") {
		t.Errorf("got %s", finding)
	}
	if report, kinds := diagnosis(w, "--sysroot", m.Root, "--binary", "right.co"); kinds != nil ||
		!slices.Equal(report.Binary.Targets, []string{"gfx908:xnack-"}) {
		t.Errorf("got %+v and %v", report.Binary, report.Findings)
	}
	w.Rocmup("doctor", "--no-probes", "--binary", prefix+"/llvm/bin/llc").OK().Prints("LLVM 15")

	// ldd does not show this: HIP opens comgr only as it runs.
	w.Sh(fmt.Sprintf(`rm %s/lib/x86_64-linux-gnu/libamd_comgr.so*`, prefix)).OK()
	w.Rocmup("doctor", "--no-probes").Exits(1).Prints("error[missing-component]", "opens libamd_comgr.so.2: not found")
}

var tracedLibrary = regexp.MustCompile(`(?m)^\t(?:(\S+) => not found|(?:\S+ => )?(/\S+) \(0x)`)

func TestLoaderAgreesWithLdSoOnRealROCm(t *testing.T) {
	t.Parallel()
	w, machine := testkit.NewWorld(t, realrocm.Debian12.Installed), host.Local()
	root := machine.RealPath(w.Home + "/toolchains/5.2.3-debian")
	var files []string
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if object, _ := machine.Object(path); err == nil && entry.Type().IsRegular() && object != nil && object.Needed != nil {
			files = append(files, path)
		}
		return err
	})
	if err != nil || len(files) < 100 {
		t.Fatalf("found %d dynamic files: %v", len(files), err)
	}
	// Without the variable some libraries are not found, and both must say which.
	for _, dir := range []string{root + "/lib/x86_64-linux-gnu", "/nonexistent"} {
		for _, path := range files {
			process := loader.New(machine, []loader.File{{Machine: machine, Path: dir}})
			process.Load(loader.File{Machine: machine, Path: path})
			var got, want []string
			for _, object := range process.Objects[1:] {
				got = append(got, object.RealPath)
			}
			for _, problem := range process.Problems {
				got = append(got, problem.Library)
			}
			listing := w.Exec("env", "LD_TRACE_LOADED_OBJECTS=1", "LD_LIBRARY_PATH="+dir,
				"/lib64/ld-linux-x86-64.so.2", path).Stdout
			for _, match := range tracedLibrary.FindAllStringSubmatch(listing, -1) {
				if want = append(want, match[1]); match[2] != "" {
					want[len(want)-1] = machine.RealPath(match[2])
				}
			}
			if !slices.Equal(slices.Compact(slices.Sorted(slices.Values(got))),
				slices.Compact(slices.Sorted(slices.Values(want)))) {
				t.Fatalf("for %s we give %q, and ld.so:\n%s", path, got, listing)
			}
		}
	}
	t.Logf("%d files agree", len(files))
}

func TestDebian13sDeviceLibrariesUnderDebian12sClang(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	testkit.NeedTools(t, "apt-get", "dpkg-deb")
	w := testkit.NewWorld(t, realrocm.Debian12.Installed)
	server, err := realrocm.Server()
	if err != nil {
		t.Fatal(err)
	}
	// An apt of the test's own, which leaves the host's lists alone.
	w.Write("apt/sources.list", fmt.Sprintf("deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s "+
		"trixie main\n", server))
	w.Env["LISTS"] = w.Dir + "/apt/lists"
	w.Sh(`apt() { apt-get -qq -o Dir::Etc::SourceList="$HOME/apt/sources.list" -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$LISTS" -o Dir::Cache="$HOME/apt" \
			-o Acquire::Languages=none -o APT::Sandbox::User="$(id -un)" "$@"; }
		mkdir -p "$LISTS/partial"
		apt update
		apt download rocm-device-libs-17
		dpkg-deb -x rocm-device-libs-17_*.deb newer
		bitcode=$(readlink -f "$ROCMUP_HOME/toolchains/5.2.3-debian/amdgcn/bitcode")
		rm "$bitcode"/*.bc
		cp "$(dirname "$(find newer -name ocml.bc -type f)")"/*.bc "$bitcode"`).OK()
	w.Write("kernel.hip", realrocm.KernelSource)
	w.Sh("hipcc --offload-arch=gfx906 kernel.hip -o kernel 2> errors").Exits(1)
	report, kinds := diagnosis(w, "--explain", "errors", "--probe-timeout", "1m")
	if first := report.Findings[0]; kinds[0] != "error bitcode-mismatch" || first.Explains != doctor.Confirmed ||
		!strings.Contains(first.Summary, "LLVM 17") || len(doctor.Errors(report.Findings)) != 1 {
		t.Errorf("got %v", report.Findings)
	}
}
