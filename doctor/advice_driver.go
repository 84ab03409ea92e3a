package doctor

import (
	"cmp"
	"slices"
	"strings"

	"rocmup/machine/host"
	"rocmup/manifest"
	"rocmup/rocm"
)

// firmwareFix installs or upgrades the GPU's firmware files.
func (f *facts) firmwareFix() string {
	var enable string
	if area := f.remedy("firmware-area", f.driver.Kernel); area != "" && !slices.Contains(f.distroSource().components, area) {
		enable = f.remedy("enable-area", area)
	}
	return lines(enable, f.remedy("firmware", f.driver.Kernel), f.remedy("initramfs", ""), restartFix)
}

const restartFix = "sudo reboot"

// newerDriverFix gets a driver at least as new as a kernel's. It prefers the distro's kernel to AMD's module.
func (f *facts) newerDriverFix(g gpu, kernel rocm.Version) string {
	needed := strings.TrimSuffix(kernel.String(), ".0")
	fix := f.remedy("kernel-by-flavour", f.driver.Kernel)
	if !f.hardware.Backported.Match(f.driver.Kernel) {
		fix = cmp.Or(fix, f.remedy("kernel", needed))
	}
	return lines(cmp.Or(fix, f.dkmsFix(g), f.remedy("newer-distro", needed)), restartFix)
}

// dkmsFix installs the newest of AMD's drivers that suits the release. It is empty where AMD has none: for integrated
// GPUs, and on some distros.
func (f *facts) dkmsFix(g gpu) string {
	windows := filter(f.hardware.Drivers, func(w manifest.DriverWindow) bool {
		return f.release.IsZero() || w.Releases.Matches(f.release)
	})
	if g.spec.Integrated || len(windows) == 0 {
		return ""
	}
	newest := slices.MaxFunc(windows, func(a, b manifest.DriverWindow) int {
		x, _ := rocm.ParseVersion(a.Name) // A name that is not a number sorts first.
		y, _ := rocm.ParseVersion(b.Name)
		return x.Compare(y)
	})
	source := f.remedy("dkms-source", newest.Name)
	if source == "" {
		return ""
	}
	return lines(f.remedy("dkms-key", ""), source, f.remedy("dkms", ""))
}

func (f *facts) hasPackage(name string) bool {
	return slices.ContainsFunc(f.packages, func(p host.DpkgPackage) bool { return p.Name == name })
}

// dkmsPackage is the name of AMD's driver, which older releases call rock-dkms.
func (f *facts) dkmsPackage() string {
	if f.hasPackage("rock-dkms") {
		return "rock-dkms"
	}
	return "amdgpu-dkms"
}

// removeDKMSFix goes back to the kernel's driver.
func (f *facts) removeDKMSFix() string {
	packages := []string{f.dkmsPackage()}
	if firmware := f.dkmsPackage() + "-firmware"; f.hasPackage(firmware) {
		packages = append(packages, firmware)
	}
	return lines(f.remedy("remove", strings.Join(packages, " ")), f.remedy("initramfs", ""),
		restartFix+"  # to use the kernel's driver")
}

// distroSource is the apt source of the distro's main archive, or zero.
func (f *facts) distroSource() repository {
	source, _ := first(filter(f.repositories, func(r repository) bool {
		return r.suite != "" && r.suite == f.distro.Release.Codename && slices.Contains(r.components, "main") && !r.isAMD()
	}))
	return source
}
