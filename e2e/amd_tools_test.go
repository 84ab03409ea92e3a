package e2e

import (
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakeelf"
	"rocmup/testkit/fakerepo"
)

// replacing gives a package other files in place of its first, which is its command or library.
func replacing(name string, entries ...fakerepo.Entry) amdrepo.Edit {
	return amdrepo.Change(name, func(p *fakerepo.Package) { p.Files = append(entries, p.Files[1:]...) })
}

func bookwormWith(packages ...fakerepo.Package) testkit.Option {
	return debian12Serving(fakerepo.Apt{Suite: "bookworm", Key: amdrepo.TinySigner, Packages: packages})
}

func TestRocgdbGetsALinkToAPythonLibrary(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"amdpythonlib.so", "libamdpython.so"} {
		rocgdb := fakerepo.File(forgetfulRoot+"bin/rocgdb", fakeelf.File{Needed: []string{name}}.String())
		w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Tiny("6.4.4", replacing("rocm-gdb", rocgdb))),
			bookwormWith(libraryPackage("libpython3.11", "./usr/lib/x86_64-linux-gnu/", "libpython3.11.so.1.0")))
		for _, more := range []string{"debugger", "rocblas"} {
			w.Line("install 6.4 --profile runtime --with " + more).OK().Omits("missing-library")
			w.Sh("readlink -e $ROCMUP_HOME/current/lib/" + name + "; rocmup verify").OK().Prints("libpython3.")
		}
	}
}

func TestTheSMIFilesNameNothingOutsideThePrefix(t *testing.T) {
	t.Parallel()
	const targets = "set(dirs \"${_IMPORT_PREFIX}/include;/usr/include/libdrm;/usr/include/valgrind\")\n"
	w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Tiny("6.4.4", replacing("amd-smi-lib",
		fakerepo.File(forgetfulRoot+"include/rocm_smi/rocm_smi.h", "#include <libdrm/rocmup-test.h>\n"),
		fakerepo.File(forgetfulRoot+"lib/cmake/rocm_smi/rocm_smiTargets.cmake", targets),
		fakerepo.File(forgetfulRoot+"share/amd_smi/amdsmi/amdsmi_wrapper.py",
			"from pathlib import Path\nprint(Path(\"/opt/rocm-6.4.4/lib/libamd_smi.so\"))\n")),
		amdrepo.Change("rocm-smi-lib", func(p *fakerepo.Package) { p.Depends = "libdrm-headers-of-the-test" }))),
		bookwormWith(fakerepo.Package{
			Name:  "libdrm-headers-of-the-test",
			Files: []fakerepo.Entry{fakerepo.File("./usr/include/libdrm/rocmup-test.h", "")},
		}))
	testkit.NeedTools(t, "cc", "python3")
	w.InstallRuntimes("6.4")
	w.WorkDir = w.InHome("current")
	w.Sh("cc -fsyntax-only -nostdinc -Iinclude include/rocm_smi/rocm_smi.h").OK()
	w.Sh("cat lib/cmake/rocm_smi/*").Prints(`/include")`).Omits("libdrm", "valgrind")
	w.Sh("python3 share/amd_smi/amdsmi/amdsmi_wrapper.py").OK().Prints(w.Home, "/lib/libamd_smi.so")
}

func TestAMDSMIFindsItsYAML(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "python3")
	const root = "./opt/rocm-6.2.4/"
	yaml := fakerepo.Package{Name: "python3-yaml", Files: []fakerepo.Entry{
		fakerepo.File("./usr/lib/python3/dist-packages/yaml/__init__.py", "print('unpacked yaml')\n"),
	}}
	w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Tiny("6.2.4", replacing("amd-smi-lib",
		fakerepo.File(root+"libexec/amdsmi_cli/amdsmi_cli.py", "#!/usr/bin/env python3\nimport yaml\n"),
		fakerepo.Link(root+"bin/amd-smi", "../libexec/amdsmi_cli/amdsmi_cli.py")))),
		bookwormWith(yaml), testkit.SiteManifest(`
# This machine's own yaml must not count.
[[host_package]]
name = "PyYAML"
files = ["/nowhere"]
packages = { debian = ["python3-yaml"] }
`))
	w.InstallRuntimes("6.2")
	w.Sh("amd-smi").OK().Prints("unpacked yaml")
}

func TestAGPUWithoutMIOpenGetsTheRest(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Serving(amdrepo.Core("debian12", "7.14.0")), amdrepo.OnDebian12,
		testkit.SiteManifest(`
[[era]]
components = { miopen = ["amdrocm-dnn-host{series}", "amdrocm-absent{series}-{gfx}?"] }
`))
	w.Line("install 7.14.0 --profile ml --gpu gfx1100").OK().Says("warning", "gfx1100", "miopen")
}
