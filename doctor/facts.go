package doctor

import (
	"slices"
	"strings"

	"rocmup/home"
	"rocmup/home/project"
	"rocmup/machine/host"
	"rocmup/machine/loader"
	"rocmup/manifest"
	"rocmup/rocm"
)

const kfdDevice = "/dev/kfd"

// facts are all that the checks know. They are plain data with no way to read a machine, so a check gives the
// same result on a recording. The gatherer fills them in.
type facts struct {
	manifest *manifest.Manifest
	hardware manifest.Hardware
	distro   manifest.Host
	known    knowledge
	home     home.Home
	// current is the toolchain that applies now, which need not be the one that is examined.
	current        rocm.Toolchain
	ownLibraryPath bool
	unmet          project.NotInstalledError

	driver    host.Driver
	topology  host.Topology
	container host.Container
	user      host.User
	// wsl says that the machine runs under Windows, and dxg that it has that GPU device.
	wsl, dxg bool
	// devices holds those of /dev/kfd and the render nodes that exist.
	devices map[string]host.Device
	gpus    []gpu
	// reachable are the GPU nodes that the runtime can open, and visible those that HIP lists, in its order.
	reachable, visible []node

	// env is the user's environment, own the part of it that no toolchain gave, and applied what a program gets under
	// the toolchain.
	env, own, applied environment
	// paths describes each path that one of the variables names, and commands where PATH leads for knownCommands.
	paths    map[string]namedPath
	commands map[string]loader.Location

	// release is zero if it is unknown, and rocm is nil if nothing is installed.
	release rocm.Version
	rocm    *installation
	loads   []load
	// hostLibraries maps each library that a load has a problem with to the host's copy, if there is one.
	hostLibraries map[string]string
	// elsewhere maps each missing library of ROCm to another installation that has it.
	elsewhere map[string]otherROCm
	// runtimes are the HSA runtimes in use. They are read only under WSL.
	runtimes []hsaRuntime
	binary   *binary
	// wanted are the components that the text to explain shows to be in use.
	wanted []rocm.Component

	compilers []compiler
	bitcode   deviceLibrary
	gccs      []host.GCC
	opencl    icdFiles

	packages     []host.DpkgPackage
	repositories []repository
	// amdPinned says that apt prefers AMD's repository to the distro's.
	amdPinned bool

	python       pythonEnvironment
	applications []application
	// The rest of this group comes from the text to explain. offPath holds installed commands that it did not find.
	missedPaths, offPath []string
	misplaced            []misplacedFile
	failedSources        []sighting
	textVariables        []setting
	aboutPackages        bool
	// hasOptROCm is also set where that is unknown.
	hasOptROCm, dockerDesktop bool
	// selinuxDeniesDevices says that containers may not use the devices that they are given.
	selinuxDeniesDevices bool
	// devIsNoExec is read only where a GPU may depend on it.
	devIsNoExec bool
	// foreignHeaders is the version of the HIP headers in /usr/include, if they are not the installation's.
	foreignHeaders string

	// process is nil without --pid. With it, env and user are the process's, and shell is the user's environment.
	process    *host.Running
	shell      environment
	mappedROCm []loader.Location
	// service is the systemd unit whose variables env holds, if any.
	service string
	// foreign says that env is that of a program which need not run under rocmup.
	foreign bool
	// probed says that the toolchain's programs were run.
	probed bool
}

// knowledge says where finding nothing means that there is nothing. A machine made by hand may leave parts out.
type knowledge struct {
	gpus, devices, classes, etc bool
	// libraries covers the library directories, and baseLibraries the libraries that always come with the C library.
	libraries, baseLibraries bool
	// noHeaders says that the machine certainly has no C++ headers.
	noHeaders bool
}

// releaseName is what findings call the ROCm that is examined.
func (f *facts) releaseName() string {
	if f.release.IsZero() {
		return "ROCm"
	}
	return "ROCm " + f.release.String()
}

// judgedByManifest reports whether the user asked about a release that is not installed.
func (f *facts) judgedByManifest() bool { return !f.release.IsZero() && f.rocm == nil }

// build names the build that is examined, as far as that is known.
func (f *facts) build() manifest.Build {
	build := manifest.Build{Release: manifest.Release{Version: f.release}}
	if f.rocm != nil {
		build.Source, build.Platform = f.rocm.Source, f.rocm.Build
	}
	return build
}

// builds lists the manifest's builds of the release.
func (f *facts) builds() (builds []manifest.Build) {
	releases, _ := f.manifest.Matching(rocm.Exactly(f.release)) // An unknown release has no builds.
	for _, release := range releases {
		builds = append(builds, f.manifest.Builds(release)...)
	}
	return builds
}

// kernel is zero if it is unknown.
func (f *facts) kernel() rocm.Version {
	v, _ := rocm.ParseVersion(f.driver.Kernel)
	return v
}

// upstreamKernel is zero where the kernel's version says nothing about its driver: under DKMS, and with backports.
func (f *facts) upstreamKernel() rocm.Version {
	if f.driver.Version != "" || f.hardware.Backported.Match(f.driver.Kernel) {
		return rocm.Version{}
	}
	return f.kernel()
}

// logged returns the driver's first message that contains any of the texts, or nothing.
func (f *facts) logged(texts ...string) string {
	for _, line := range f.driver.Log {
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(line, text) }) {
			return "the kernel's log says: " + line
		}
	}
	return ""
}
