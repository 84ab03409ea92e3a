package doctor

import (
	"slices"

	"rocmup/internal/loader"
)

// checkWSL stands in for the checks of the driver, which is Windows' there.
func checkWSL(f *facts) (findings []Finding) {
	if !f.wsl {
		return nil
	}
	if f.Machine.DevicesKnown() && !f.Machine.Exists("/dev/dxg") {
		if f.container != "" {
			return []Finding{{
				ID: containerDevices, Severity: Warning, Summary: "WSL's GPU was not passed into this container", Evidence: "there is no /dev/dxg",
				Fix: "docker run --device /dev/dxg -v /usr/lib/wsl/lib/libdxcore.so:/usr/lib/libdxcore.so ...",
			}}
		}
		return []Finding{{
			ID: noGPU, Severity: Warning, Summary: "Windows gives this WSL no GPU", Evidence: "there is no /dev/dxg",
			Fix: "wsl.exe --update  # it must be WSL 2, with AMD's driver for WSL installed in Windows",
		}}
	}
	for _, file := range f.privateRuntimes() {
		if !usesDXG(file) {
			findings = append(findings, Finding{
				ID: mixedInstalls, Severity: Error, Summary: "the application brings an HSA runtime of its own, which wants /dev/kfd; WSL has only /dev/dxg",
				Evidence: file.Path + " is not the runtime for WSL",
				Fix:      "cp /opt/rocm/lib/libhsa-runtime64.so " + quote(file.Path) + "  # the one from AMD's packages for WSL",
			})
		}
	}
	if f.rocm == nil {
		return findings
	}
	if file, found := f.rocm.parts[hsa].main(); found && usesKFD(file) && !usesDXG(file) {
		findings = append(findings, Finding{
			ID: missingComponent, Severity: Warning, Summary: "this HSA runtime wants /dev/kfd, and WSL has only /dev/dxg",
			Evidence: file.Path + " knows neither libdxcore nor librocdxg",
			Fix:      lines("# install AMD's hsa-runtime-rocr4wsl-amdgpu, or amdrocm-wsl for 7.13 and later; then:", "rocmup link wsl /opt/rocm"),
		})
	}
	return findings
}

// privateRuntimes lists the HSA runtimes that come with a wheel or with the binary.
func (f *facts) privateRuntimes() []loader.File {
	files := f.wheelLibraries("libhsa-runtime64.so*")
	if f.binary != nil {
		files = append(files, f.binary.file.Join("..").Find("libhsa-runtime64.so*")...)
	}
	if f.binary != nil && f.binary.process != nil {
		for _, object := range f.binary.process.Objects {
			if part, _ := f.hardware.PartOf(object.Name); part.Component == hsa && part.Libraries.Match(object.Name) && f.originOf(object.File) != distroPrefix {
				files = appendNew(files, object.File)
			}
		}
	}
	return filter(files, func(file loader.File) bool { return f.rocm == nil || !f.rocm.holds(file) })
}

func usesDXG(runtime loader.File) bool {
	return mentionsAny(runtime, "libdxcore", "librocdxg", "/dev/dxg")
}

func usesKFD(runtime loader.File) bool { return mentionsAny(runtime, kfdDevice, "libhsakmt.so") }

func mentionsAny(file loader.File, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return len(file.Machine.Mentions(file.Path, text)) > 0 })
}
