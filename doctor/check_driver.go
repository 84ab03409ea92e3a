package doctor

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"rocmup/machine/host"
	"rocmup/rocm"
)

func checkNoGPU(f *facts) []Finding {
	if len(f.gpus) > 0 || f.topology.Denied+f.topology.Unreadable > 0 || f.wsl || !f.known.gpus {
		return nil
	}
	return []Finding{{
		ID: noGPU, Severity: Warning, Summary: "there is no AMD GPU: programs can be built here, but not run",
		Evidence: "neither the PCI bus nor KFD has one",
		Fix:      "lspci -d 1002:  # if you expected one, check that it is seated, or passed through to this virtual machine",
	}}
}

// checkDriver explains each GPU that has no KFD node.
func checkDriver(f *facts) (findings []Finding) {
	working := slices.ContainsFunc(f.gpus, func(g gpu) bool { return len(g.Nodes) > 0 })
	unseen := f.topology.Denied + f.topology.Unreadable
	for _, g := range f.gpus {
		// A display chip from before ROCm, as on a server's board, is not a fault.
		if len(g.Nodes) > 0 || f.wsl || working && !g.known && g.Driver == "radeon" {
			continue
		}
		if unseen > 0 && (g.Driver == "amdgpu" || g.Driver == "") {
			unseen--
			continue
		}
		finding, found := f.whyNoNode(g)
		if !found {
			continue
		}
		finding.ID, finding.Severity = cmp.Or(finding.ID,
			driverUnusable), errorIf(!working && f.topology.Denied+f.topology.Unreadable == 0)
		finding.Evidence = lines(g.where()+" has no KFD node", finding.Evidence)
		if f.container != "" {
			finding.Fix = lines("# on the host, not in this container:", finding.Fix)
		}
		findings = append(findings, finding)
	}
	return findings
}

// whyNoNode is false if the machine does not say that there is none, or if checkCRAT explains it.
func (f *facts) whyNoNode(g gpu) (Finding, bool) {
	known := f.topology.Present || f.known.classes
	// Neither of these can be so while amdgpu has the card, whatever a copied link says.
	stopped := f.driver.State == host.DriverAbsent && !f.topology.Present ||
		slices.Contains(f.driver.BlockingArguments, "nomodeset")
	if stopped && g.Driver == "amdgpu" {
		g.Driver = ""
	}
	switch {
	case g.Driver != "" && g.Driver != "amdgpu":
		return f.boundElsewhere(g), true
	case g.Driver == "" && len(f.driver.BlockingArguments) > 0:
		argument := f.driver.BlockingArguments[0]
		return Finding{
			Summary:  fmt.Sprintf("the kernel argument %s stops amdgpu from driving the GPU", argument),
			Evidence: "/proc/cmdline has " + argument,
			Fix:      f.remedy("drop-argument", quote(argument)),
		}, true
	case g.Driver == "" && (f.driver.State == host.DriverAbsent ||
		f.driver.State == host.DriverUnknown && !f.topology.Present):
		finding, specific := f.whyNotLoaded()
		return finding, specific || known || f.driver.State == host.DriverAbsent
	case !known || f.lacksCRAT(g):
		return Finding{}, false
	case g.Driver == "":
		return f.whyUnbound(g), true
	}
	return f.whyRejected(g), true
}

func (f *facts) boundElsewhere(g gpu) Finding {
	finding := Finding{
		Summary:  fmt.Sprintf("%s is bound to %s, not to amdgpu", g, g.Driver),
		Evidence: fmt.Sprintf("/sys/bus/pci/devices/%s/driver leads to %s", g.Address, g.Driver),
		Fix: lines("# unless it is kept for a virtual machine, remove its id from the files that this lists:",
			"grep -rs vfio /etc/modprobe.d /etc/default/grub /etc/kernel/cmdline", f.remedy("initramfs", ""), restartFix),
	}
	if g.Driver == "radeon" {
		finding.Fix = f.remedy("add-argument", "radeon.cik_support=0 amdgpu.cik_support=1")
	}
	return finding
}

// whyNotLoaded also reports whether it found more than the bare fact.
func (f *facts) whyNotLoaded() (Finding, bool) {
	d := f.driver
	if finding, found := f.blacklisted(); found {
		return finding, true
	}
	switch unknownSymbol := f.logged("Unknown symbol"); {
	case d.FailedBuild != "":
		return f.failedBuild(), true
	case d.SecureBoot && d.DKMSModule != "":
		return Finding{
			Summary:  "Secure Boot refuses the amdgpu module that DKMS built",
			Evidence: "Secure Boot is on, and the module is " + d.DKMSModule,
			Fix: lines(f.remedy("enrol-key", ""),
				restartFix+"  # and enrol the key when asked; or turn Secure Boot off in the firmware"),
		}, true
	case unknownSymbol != "":
		return Finding{
			Summary: "amdgpu needs a kernel module that is not installed", Evidence: unknownSymbol,
			Fix: lines(f.remedy("extra-modules", f.driver.Kernel), "sudo modprobe amdgpu"),
		}, true
	}
	return Finding{
		Summary: "the amdgpu driver is not loaded", Evidence: "there is no /sys/module/amdgpu",
		Fix: lines("sudo modprobe amdgpu",
			"# if it is not found: "+strings.TrimPrefix(f.remedy("extra-modules", f.driver.Kernel), "# ")),
	}, false
}

// blacklisted is false in a container, whose /etc is not the host's.
func (f *facts) blacklisted() (Finding, bool) {
	if len(f.driver.Blacklists) == 0 || f.container != "" {
		return Finding{}, false
	}
	finding := Finding{Summary: "amdgpu is blacklisted"}
	for _, entry := range f.driver.Blacklists {
		finding.Evidence = lines(finding.Evidence, entry.File+": "+entry.Line)
		finding.Fix = lines(finding.Fix,
			fmt.Sprintf(`sudo sed -i '/^\s*%s\s\+amdgpu\b/d' %s`, strings.Fields(entry.Line)[0], quote(entry.File)))
	}
	finding.Fix = lines(finding.Fix, f.remedy("initramfs", ""), "sudo modprobe amdgpu")
	return finding, true
}

func (f *facts) failedBuild() Finding {
	module := filepath.Base(f.driver.FailedBuild)
	finding := Finding{
		Summary:  fmt.Sprintf("DKMS has not built amdgpu %s for kernel %s", module, cmp.Or(f.driver.Kernel, "in use")),
		Evidence: fmt.Sprintf("%s has no module for it; see build/make.log there", f.driver.FailedBuild),
		Fix:      f.removeDKMSFix(),
	}
	// A module's version is that of the kernel it was taken from: it rarely builds on a later one.
	if v, err := rocm.ParseVersion(module); err != nil || v.Compare(f.kernel()) >= 0 || v.Major < 4 {
		finding.Fix = lines(f.remedy("headers", f.driver.Kernel), "sudo dkms autoinstall",
			"# if that fails, boot the earlier kernel, or run:", commented(finding.Fix))
	}
	return finding
}

var firmwareFile = regexp.MustCompile(`amdgpu/[\w.-]+`)

func (f *facts) whyUnbound(g gpu) Finding {
	if finding, found := f.blacklisted(); found && strings.Contains(finding.Evidence, "modeset") {
		return finding
	}
	fix := f.firmwareFix()
	if line := f.logged("firmware load for amdgpu", "failed to load amdgpu/"); line != "" {
		return Finding{
			Summary:  fmt.Sprintf("amdgpu lacks the firmware %s for %s", firmwareFile.FindString(line), g),
			Evidence: line, Fix: fix,
		}
	}
	if name, lacks := first(g.lacksFirmware); lacks && f.container == "" {
		return Finding{
			Summary:  fmt.Sprintf("amdgpu lacks the firmware amdgpu/%s for %s", name, g),
			Evidence: "it is not under /lib/firmware", Fix: fix,
		}
	}
	if finding, found := f.kernelTooOld(g); found {
		return finding
	}
	return Finding{
		Summary:  fmt.Sprintf("amdgpu did not bind to %s: firmware is missing, or the GPU is newer than the driver", g),
		Evidence: lines("the device has no driver", f.logged("Fatal error", "failed with error")),
		Fix:      lines("sudo dmesg | grep amdgpu  # if it names a firmware file:", fix),
	}
}

func (f *facts) kernelTooOld(g gpu) (Finding, bool) {
	kernel := f.upstreamKernel()
	return Finding{
		Summary:  fmt.Sprintf("kernel %s is too old for %s", kernel.Series(), g),
		Evidence: fmt.Sprintf("its driver is thought to need Linux %s", g.spec.Kernel.Series()),
		Fix:      f.newerDriverFix(g, g.spec.Kernel),
	}, !kernel.IsZero() && kernel.Compare(g.spec.Kernel) < 0
}

// whyRejected explains a GPU that amdgpu drives for display only.
func (f *facts) whyRejected(g gpu) Finding {
	if !f.topology.Present {
		return Finding{
			Summary:  "the kernel was built without its compute driver (CONFIG_HSA_AMD)",
			Evidence: "there is no /sys/class/kfd",
			Fix: lines("# build it with CONFIG_HSA_AMD=y, or boot the distro's standard kernel:",
				f.remedy("standard-kernel", "")),
		}
	}
	rejection := f.logged("rejects atomics")
	if finding, found := f.kernelTooOld(g); found && rejection == "" {
		return finding
	}
	switch {
	case rejection != "" || g.spec.NeedsAtomics && g.spec.AtomicsFirmware == 0 && f.logged("not supported in kfd") == "":
		finding := Finding{
			ID: platform, Summary: fmt.Sprintf("%s needs PCIe atomics, and its slot seems to have none", g),
			Evidence: cmp.Or(rejection, "amdgpu drives it, and KFD skips such a card without atomics"), Fix: atomicsFix,
		}
		if g.spec.AtomicsFirmware != 0 {
			finding.Fix = lines(finding.Fix,
				fmt.Sprintf("# or get MEC firmware %d, which does without:",
					g.spec.AtomicsFirmware), f.firmwareFix())
		}
		return finding
	case g.spec.DriverOption != "" && !slices.Contains(f.driver.Arguments, g.spec.DriverOption):
		return Finding{
			Summary: fmt.Sprintf("KFD accepts %s only with %s", g, g.spec.DriverOption),
			Fix:     f.remedy("add-argument", g.spec.DriverOption),
		}
	}
	return Finding{
		Summary:  fmt.Sprintf("amdgpu drives %s, but KFD has refused it", g),
		Evidence: f.logged("not supported in kfd", "NOT added"),
		Fix: lines("sudo dmesg | grep kfd  # if it does not blame the slot's PCIe atomics, get a newer driver:",
			f.newerDriverFix(g, g.spec.Kernel)),
	}
}

func checkUnbinders(f *facts) (findings []Finding) {
	if len(f.gpus) == 0 {
		return nil
	}
	for _, unit := range f.driver.Unbinders {
		findings = append(findings, Finding{
			ID: driverUnusable, Severity: Warning,
			Summary:  "a service unbinds a GPU from amdgpu, which can leave KFD unusable for the others",
			Evidence: unit + " writes to amdgpu/unbind",
			Fix: fmt.Sprintf("sudo systemctl disable %s  # then restart, and hide the GPU with %s instead",
				quote(filepath.Base(unit)), rocrVisible),
		})
	}
	return findings
}

// checkDKMSOnAPU warns of AMD's module on a machine whose only GPU is integrated. AMD supports those with the
// kernel's driver alone.
func checkDKMSOnAPU(f *facts) []Finding {
	if f.driver.Version == "" || len(f.gpus) == 0 ||
		slices.ContainsFunc(f.gpus, func(g gpu) bool { return !g.spec.Integrated }) {
		return nil
	}
	return []Finding{{
		ID: driverMismatch, Severity: Warning, Fix: f.removeDKMSFix(),
		Summary:  fmt.Sprintf("amdgpu-dkms is in use, but AMD supports %s only with the kernel's driver", f.gpus[0]),
		Evidence: lines(f.gpus[0].where(), "/sys/module/amdgpu/version is "+f.driver.Version),
	}}
}
