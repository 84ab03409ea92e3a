package doctor

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"rocmup/internal/set"

	"rocmup/internal/fault"
	"rocmup/machine/python"
	"rocmup/testkit"
	"rocmup/testkit/fakeelf"
	"rocmup/testkit/fakemachine"
	"rocmup/testkit/wheelindex"
)

const venvSite = "/srv/venv/lib/python3.12/site-packages/"

type packages = []wheelindex.Package

// withPackages is a machine with a GPU and an active environment. It leaves out the packages with the given names.
func withPackages(card func(machine), all packages, without ...string) func(machine) {
	return func(m machine) {
		card(m)
		m.Write("/srv/venv/pyvenv.cfg", "home = /usr/bin\nversion = 3.12.3\n")
		m.Setenv("VIRTUAL_ENV=/srv/venv", "PATH=/srv/venv/bin:/usr/bin")
		for _, p := range set.Filter(all, func(p wheelindex.Package) bool { return !slices.Contains(without, p.Name) }) {
			for path, content := range p.Installed() {
				if strings.Contains(path, ".so") && content == "" {
					content = elf{}.String()
				}
				m.Write(venvSite+path, content)
			}
		}
	}
}

func TestPythonEnvironments(t *testing.T) {
	splitFor := func(release, gpu string) packages {
		return wheelindex.SplitTorch(release, "2.14.0", "0.29.0", "2.11.0.3", gpu)
	}
	sdk, split := wheelindex.SDK("10.2.0", "gfx1100"), slices.Concat(splitFor("10.2.0", "gfx1100"),
		wheelindex.SDK("10.2.0", "gfx1100"))
	bundled, cuda := wheelindex.BundledTorch("6.4", "gfx1030"), wheelindex.CUDATorch()
	cpu := packages{wheelindex.Torch("2.9.1+cpu", "", "", "")}
	jax := slices.Concat(wheelindex.JAX("0.11.2"), wheelindex.JAXPlugin("0.11.2", "10.2.0"), sdk)
	family := packages{
		wheelindex.Torch("2.10.0+rocm7.13.0", "", "7.13.1", "7.13.0", "rocm[libraries]==7.13.0"),
		wheelindex.Plain("rocm-sdk-core", "7.13.0"), wheelindex.Plain("rocm-sdk-libraries-gfx110X-all", "7.13.0"),
	}
	onSystem := wheelindex.Torch("2.9.1+rocm7.2.4.lw.git1234", "", "7.2.5", "")
	onSystem.Files["torch/lib/libtorch_hip.so"] = elf{Needed: []string{"libamdhip64.so.7"}}.String()
	rx6700 := func(m machine) { m.GPU(0x73df, 100301) }
	and := func(first func(machine), path, content string) func(machine) {
		return func(m machine) { first(m); m.Write(path, content) }
	}
	const fix = "rocmup wheels torch --env /srv/venv"
	runScenarios(t, []scenario{
		{name: "split", machine: withPackages(radeon7900, split)},
		{name: "split, with its launchers on PATH",
			machine: and(withPackages(radeon7900, split), "/srv/venv/bin/hipcc", "#!/srv/venv/bin/python\n")},
		{name: "bundled", machine: withPackages(radeon6800, bundled)},
		{name: "bundled, with the override", machine: and(withPackages(rx6700, bundled), venvSite+python.OverrideFile,
			python.OverrideCode("10.3.0"))},
		{name: "hiding an integrated GPU by itself", machine: and(
			withPackages(func(m machine) { m.GPU(0x164e, 100306); radeon7900(m) }, split),
			venvSite+python.OverrideFile, `import os; os.environ["HIP_VISIBLE_DEVICES"] = "1"`)},
		{name: "one family", machine: withPackages(radeon7900, family)},
		{name: "JAX", machine: withPackages(radeon7900, jax)},
		{name: "CUDA beside NVIDIA's driver", machine: and(withPackages(radeon7900, cuda), "/proc/driver/nvidia/version", "")},

		{name: "CUDA", machine: withPackages(radeon7900, cuda), want: []string{"error wrong-wheel"},
			says:    []string{"2.15.0 is a CUDA build", fix},
			message: "RuntimeError: Found no NVIDIA driver on your system."},
		{name: "replaced by CUDA", machine: withPackages(radeon7900, append(slices.Clone(split), cuda[0])),
			want: []string{"error wrong-wheel"}, says: []string{"a later install replaced"}},
		{name: "CPU", machine: withPackages(radeon7900, cpu), want: []string{"warning wrong-wheel"},
			says: []string{"is a CPU build"}},
		{name: "CPU beside JAX", machine: withPackages(radeon7900, slices.Concat(cpu, jax)),
			want: []string{"info wrong-wheel"}},
		{name: "no device wheel", machine: withPackages(radeon7900, split, "amd-torch-device-gfx1100"),
			want: []string{"error no-code-for-gpu"}, says: []string{"amd-torch-device-gfx1100 is not in", fix}},
		{name: "no attention kernels", machine: withPackages(radeon7900, split, "amd-torch-device-gfx110x"),
			want: []string{"warning no-code-for-gpu"}, says: []string{"attention kernels"}},
		{name: "no kernels for the libraries", machine: withPackages(radeon7900, jax, "rocm-sdk-device-gfx1100"),
			want: []string{"error no-code-for-gpu"}, says: []string{"rocmup wheels jax --env"}},
		{name: "another family", machine: withPackages(radeon6800, family), want: []string{"error no-code-for-gpu"},
			says: []string{"gfx110x-all"}},
		{name: "bundled for another GPU", machine: withPackages(rx6700, bundled), want: []string{"error no-code-for-gpu"},
			says: []string{"no code for gfx1031"}},
		{name: "PyPI's placeholder", machine: withPackages(radeon7900,
			append(splitFor("10.2.0", "gfx1100"), wheelindex.Plain("rocm-sdk-core", "0.1.0"))),
			want: []string{"error missing-component"}, says: []string{"placeholder"}},
		{name: "the SDK of another release",
			machine: withPackages(radeon7900, slices.Concat(splitFor("10.1.0", "gfx1100"), sdk)),
			want:    []string{"error mixed-installs"}, says: []string{"built for ROCm 10.1.0, but rocm-sdk-core 10.2.0"}},
		{name: "a device wheel of another version", machine: withPackages(radeon7900,
			append(slices.Clone(split), wheelindex.Plain("amd-torch-device-gfx942", "2.13.0+rocm10.2.0"))),
			want: []string{"error mixed-installs"}},
		{name: "PyPI's torchvision and triton", machine: withPackages(radeon6800, slices.Concat(bundled[:2], cuda[1:])),
			want: []string{"warning mixed-installs", "warning mixed-installs"},
			says: []string{"torchvision 0.30.0", "triton module"}},
		{name: "JAX without a plugin", machine: withPackages(radeon7900, wheelindex.JAX("0.11.2")),
			want: []string{"warning wrong-wheel"}},
		{name: "JAX newer than its plugin", machine: withPackages(radeon7900,
			slices.Concat(wheelindex.JAX("0.12.0"), jax[2:])), want: []string{"error mixed-installs"}},
		{name: "a wheel for the system's ROCm, without one", machine: withPackages(radeon7900, packages{onSystem}),
			want: []string{"warning missing-library"}, says: []string{"libamdhip64.so.7"}},
		{name: "the SDK lacks a library of the host", want: []string{"warning missing-library"},
			says: []string{"libquadmath.so.0"},
			machine: and(withPackages(radeon7900, split), venvSite+"_rocm_sdk_core/lib/libamdhip64.so.7",
				elf{Needed: []string{"libquadmath.so.0"}}.String())},
	})
}

func TestNamedPythonEnvironment(t *testing.T) {
	torch := wheelindex.Torch("2.15.0+rocm10.0", "", "7.15.26333", "", "rocm[libraries,device-all]==10.0.0")
	torch.Files["torch/lib/libtorch_hip.so"] = fakeelf.WithCode(fakeelf.Bundle("gfx90a", "gfx10-3-generic")).String()
	here := fakemachine.Empty(t)
	withPackages(func(machine) {}, append(wheelindex.SDK("10.0.0", "gfx1030", "gfx1100"), torch))(here)
	for want, card := range map[string]func(machine){"": radeon6800, "error no-code-for-gpu": radeon7900} {
		request := scenario{machine: card}.request(t)
		request.Python = here.Path("/srv/venv")
		report := examine(t, request)
		if got := strings.Join(kinds(report.Findings), ","); got != want ||
			!strings.HasPrefix(report.Frameworks[0].String(), "torch 2.15.0+rocm10.0 (ROCm 10.0.0, sdk)") {
			t.Errorf("want %q, got %v and:\n%s", want, report.Frameworks, printed(report.Findings))
		}
		request.Python = here.Path("/srv")
		if _, err := Examine(t.Context(), request); err == nil || !strings.Contains(fault.Text(err), "no Python environment") {
			t.Errorf("a directory that is no environment gives %v", err)
		}
	}
}

func TestConflictWithAPinGetsItsCommand(t *testing.T) {
	const pin = "\n    The user requested (constraint) torch==2.14.0+rocm10.2.0\nERROR: ResolutionImpossible"
	for text, want := range map[string]string{
		"The user requested torch==2.12.0+cu128" + pin:                                          "torch==2.12.0 ",
		"torchvision 0.29.0 depends on torch==2.14.0\n mine 1.0 depends on torch~=2.12.0" + pin: "'torch~=2.12.0'",
		"mine 1.0 depends on torch!=2.11, <2.13 and >=2.10" + pin:                               "'torch!=2.11,<2.13,>=2.10'",
		"mine 1.0 depends on jaxlib<0.11\n The user requested (constraint) jaxlib==0.11.2":      "'jax<0.11'",
		"The user requested torchvision==0.27\n (constraint) torchvision==0.29.0+rocm10.2.0":    "torch==VERSION",
	} {
		if first := explainOn(t, fakemachine.Empty(t), text)[0]; !strings.HasPrefix(first.Fix, "rocmup wheels "+want) {
			t.Errorf("want %s for %q, got:\n%s", want, text, first)
		}
	}
}

func TestNextCommandsNameTheWheels(t *testing.T) {
	if next := examine(t, scenario{machine: radeonVII}.request(t)).Next; !strings.Contains(next,
		"\nrocmup wheels torch  # ") || !strings.HasSuffix(next, "ROCm 6.3") {
		t.Errorf("got %q", next)
	}
}

func TestPipsTreeWithItsROCmPathIsHealthy(t *testing.T) {
	testkit.NeedRoot(t, "unpack files of other owners")
	m := fakemachine.Empty(t)
	if output, err := exec.Command("tar", "xzf", testkit.Shared(t, "doctor/machines/r07.tar.gz"), "-C",
		m.Root).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	const tree = "/home/user/venv/lib/python3.12/site-packages/_rocm_sdk_devel"
	for _, active := range []string{"VIRTUAL_ENV=/home/user/venv", "HOME=/home/user"} {
		m.Setenv(active, "PATH=/home/user/venv/bin:/usr/bin", "ROCM_PATH="+tree)
		report := examine(t, Request{Machine: m.Open(), Manifest: known()})
		if text := printed(report.Findings); report.Toolchain.Prefix != tree || text != "" {
			t.Errorf("with %s the ROCm is %s:\n%s", active, report.Toolchain.Prefix, text)
		}
	}
}
