package doctor

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"rocmup/internal/host"
	"rocmup/internal/toolchain"
	"rocmup/internal/version"
	"rocmup/manifest"
)

const kfdDevice = "/dev/kfd"

// facts are what the checks reason about.
type facts struct {
	Request
	hardware manifest.Hardware
	distro   manifest.Host
	// here is the machine that has the toolchains.
	here *host.Machine

	driver    host.Driver
	topology  host.Topology
	container host.Container
	wsl       bool
	user      host.User
	// devices holds those of /dev/kfd and the render nodes that exist.
	devices map[string]host.Device
	gpus    []gpu
	// reachable are the GPU nodes that the runtime can open, and visible those that the variables leave.
	reachable, visible []node

	// env is the user's, and applied what a program gets under the toolchain.
	env, applied environment
	// release is zero if it is unknown, and rocm nil if nothing is installed.
	release version.Version
	rocm    *installation
	loads   []load
	binary  *binary
	// packages reads dpkg's large database, once and only if it is needed.
	packages func() []host.DpkgPackage
	// wanted are the components that the text to explain shows to be in use.
	wanted []toolchain.Component
}

func gather(request Request, environ []string) *facts {
	m := request.Machine
	f := &facts{
		Request: request, here: m.Here(), hardware: request.Manifest.Hardware, distro: request.Manifest.Host(m), release: request.Release,
		driver: m.Driver(), topology: m.Topology(), container: m.Container(), wsl: m.IsWSL(), user: m.User(),
		packages: sync.OnceValue(m.DpkgPackages),
	}
	f.env = f.localise(parseEnvironment(environ))
	f.applied = f.env
	switch {
	case request.Toolchain.Prefix != "":
		f.rocm = f.inspect(request.Toolchain, f.here)
		f.applied = parseEnvironment(request.Installed.Environ(f.env.list(), request.Toolchain))
	case request.Release.IsZero():
		f.rocm = f.findSystemROCm()
	}
	if f.rocm != nil {
		f.release = f.rocm.Version
		f.loadParts()
	}
	f.loadWheels()
	f.gatherGPUs()
	return f
}

// releaseName is how findings speak of what is examined.
func (f *facts) releaseName() string {
	if f.release.IsZero() {
		return "ROCm"
	}
	return "ROCm " + f.release.String()
}

// judgedByManifest reports whether a release was asked about that is not installed.
func (f *facts) judgedByManifest() bool { return !f.Release.IsZero() && f.rocm == nil }

// builds lists the manifest's builds of the release.
func (f *facts) builds() (builds []manifest.Build) {
	releases, _ := f.Manifest.Matching(version.Exactly(f.release)) // An unknown release has no builds.
	for _, release := range releases {
		builds = append(builds, f.Manifest.Builds(release)...)
	}
	return builds
}

// kernel is zero if it is unknown.
func (f *facts) kernel() version.Version {
	v, _ := version.Parse(f.driver.Kernel)
	return v
}

// upstreamKernel is zero where the kernel's number says nothing of its driver:
// under DKMS, and on enterprise distros, which backport.
func (f *facts) upstreamKernel() version.Version {
	if f.driver.Version != "" || strings.Contains(f.driver.Kernel, ".el") || strings.Contains(f.driver.Kernel, "-150") && f.distro.Distro.Family == "suse" {
		return version.Version{}
	}
	return f.kernel()
}

// logged returns the driver's first message that holds any of the texts, or nothing.
func (f *facts) logged(texts ...string) string {
	for _, line := range f.Machine.KernelLog() {
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(line, text) }) {
			return fmt.Sprintf("the kernel's log says: %s", line)
		}
	}
	return ""
}
