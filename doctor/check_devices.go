package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"rocmup/machine/host"
)

func checkDevices(f *facts) (findings []Finding) {
	var wanted []string
	for _, n := range f.topology.Nodes {
		if n.IsGPU() && n.RenderDevice() != "" {
			wanted = append(wanted, n.RenderDevice())
		}
	}
	if f.wsl || !f.known.devices || !f.driverHasGPU() {
		return nil
	}
	kfd, exists := f.devices[kfdDevice]
	switch {
	case !exists:
		return []Finding{f.devicesAbsent("there is no " + kfdDevice)}
	case kfd.Open == host.CgroupDenied:
		return []Finding{f.devicesDenied("opening " + kfdDevice + " gives EPERM")}
	case len(f.reachable) > 0:
	case f.topology.Denied > 0 || len(f.devices) > 1:
		return []Finding{f.devicesDenied("every GPU's node gives EPERM")}
	case len(wanted) > 0:
		findings = append(findings, f.devicesAbsent("there is no "+strings.Join(wanted, ", no ")))
	}
	// One render node that may not be opened fails the start-up for every GPU.
	for _, path := range slices.Sorted(maps.Keys(f.devices)) {
		switch device := f.devices[path]; device.Open {
		case "", host.Opens, host.CgroupDenied:
		case host.NoPermission:
			findings = append(findings, f.forbidden(path, device))
		default:
			findings = append(findings, Finding{
				ID: driverUnusable, Severity: Error, Summary: "the driver is in a bad state, and no program can use it",
				Evidence: fmt.Sprintf("opening %s gives %s, as it does after a GPU was unbound or failed to reset",
					path, device.Open),
				Fix: "sudo reboot  # and leave every GPU bound to amdgpu",
			})
		}
	}
	return findings
}

// driverHasGPU reports whether the devices should be there. If not, checkDriver has the cause.
func (f *facts) driverHasGPU() bool {
	if f.topology.Denied > 0 || slices.ContainsFunc(f.topology.Nodes, host.Node.IsGPU) {
		return true
	}
	unknown := f.topology.Unreadable > 0 || !f.topology.Present && !f.known.classes
	return unknown && len(f.gpus) > 0 && (len(f.devices) > 0 || f.container != "")
}

func (f *facts) devicesAbsent(evidence string) Finding {
	if f.service != "" && f.container == "" {
		return Finding{
			ID: devicePermission, Severity: Error,
			Summary:  fmt.Sprintf("the service %s has a private /dev without the GPU", f.service),
			Evidence: evidence, Fix: f.serviceFix("PrivateDevices=no"),
		}
	}
	if f.container != "" {
		return f.notPassedIn("the GPU's devices were not passed into this container", evidence)
	}
	return Finding{
		ID: driverUnusable, Severity: Error, Summary: "the driver has a GPU, but its devices are not in /dev",
		Evidence: evidence,
		Fix:      "sudo udevadm trigger  # in a chroot or sandbox, bind /dev/kfd and /dev/dri into it",
	}
}

func (f *facts) devicesDenied(evidence string) Finding {
	if f.container != "" {
		return f.notPassedIn("this container may not use the GPU's devices", evidence)
	}
	return Finding{
		ID: devicePermission, Severity: Error, Summary: "this process's control group is not allowed to use any GPU",
		Evidence: evidence,
		Fix:      "srun --gres=gpu:1 --pty bash  # under Slurm; for a service, set DeviceAllow=",
	}
}

func (f *facts) notPassedIn(summary, evidence string) Finding {
	return Finding{ID: containerDevices, Severity: Error, Summary: summary, Evidence: evidence, Fix: f.containerFlags()}
}

// containerFlags gives groups by number: a name inside the container need not be the host's.
func (f *facts) containerFlags() string {
	const devices = "--device /dev/kfd --device /dev/dri"
	var groups []string
	rootless := f.user.Mapped
	for _, path := range slices.Sorted(maps.Keys(f.devices)) {
		device := f.devices[path]
		rootless = rootless || device.UID == host.Unmapped
		if device.GID != host.Unmapped && device.GID != 0 {
			groups = appendNew(groups, "--group-add "+strconv.Itoa(device.GID))
		}
	}
	if len(groups) == 0 {
		groups = []string{`--group-add "$(stat -c %g /dev/kfd)"`}
	}
	docker := fmt.Sprintf("docker run %s %s ...", devices, strings.Join(groups, " "))
	podman := fmt.Sprintf("podman run %s --group-add keep-groups ...", devices)
	switch {
	case f.container == host.Apptainer:
		return "apptainer run --bind=/dev/kfd,/dev/dri ...  # or --rocm; on the host, be in the devices' group"
	case f.container == host.Flatpak:
		return "flatpak override --user --device=all APPLICATION  # --device=dri leaves out /dev/kfd"
	case f.container == host.Snap:
		return "sudo snap connect SNAP:opengl  # if it is connected already, use a build that is not a snap"
	case f.container == host.LXC:
		return lines("# on the host, pass /dev/kfd and each /dev/dri/renderD* with the id of this container's render group:",
			"lxc config device add CONTAINER kfd unix-char path=/dev/kfd gid=GID", "# or, on Proxmox: pct set ID --dev0 /dev/kfd,gid=GID")
	case f.container == host.Kubernetes:
		return "# give the pod `resources: {limits: {amd.com/gpu: 1}}`, and the devices' group in supplementalGroups"
	case rootless || f.container == host.Podman:
		return lines(podman, f.remedy("rootless-host", ""), "# or: "+docker)
	}
	return docker
}

func (f *facts) forbidden(path string, device host.Device) Finding {
	const groupReadWrite = 0o060
	group := cmp.Or(device.Group, strconv.Itoa(device.GID))
	finding := Finding{
		ID: devicePermission, Severity: Error,
		Evidence: fmt.Sprintf("%s has mode %04o and group %s (%d); this process has the groups %v", path,
			uint32(device.Mode), group, device.GID, slices.Compact(slices.Sorted(slices.Values(f.user.Groups)))),
	}
	switch {
	case f.container != "" || f.user.Mapped && device.UID == host.Unmapped:
		return f.notPassedIn("the group of the GPU's devices was not passed into this container", finding.Evidence)
	case slices.Contains(f.user.Groups, device.GID) && device.Mode&groupReadWrite == groupReadWrite:
		finding.Summary = "an ACL or a security module denies the user access to the GPU's devices"
		finding.Fix = fmt.Sprintf(
			`sudo setfacl -m "u:$USER:rw" %s  # if that does not help, see SELinux's or AppArmor's log`, path)
	case device.GID == 0 || device.Mode&groupReadWrite != groupReadWrite:
		finding.Summary = "only root may open the GPU's devices"
		finding.Fix = lines(
			`printf '%s, GROUP="render", MODE="0660"\n' 'KERNEL=="kfd"' 'KERNEL=="renderD*"' | sudo tee /etc/udev/rules.d/70-kfd.rules`,
			"sudo udevadm control --reload && sudo udevadm trigger",
			`sudo usermod -aG render "$USER"  # then log in again`)
	case f.service != "":
		finding.Summary = fmt.Sprintf("the service %s is not in the group %s, which may open the GPU's devices",
			f.service, group)
		finding.Fix = f.serviceFix("SupplementaryGroups=" + group)
	case slices.Contains(f.user.Granted, device.GID):
		finding.Summary = fmt.Sprintf("the user has joined the group %s, but has not logged in again since", group)
		finding.Fix = fmt.Sprintf(
			"newgrp %s  # for this shell; else log out and log in again, and restart tmux and services", quote(group))
	default:
		finding.Summary = fmt.Sprintf("the user is not in the group %s, which may open the GPU's devices", group)
		finding.Fix = fmt.Sprintf(`sudo usermod -aG %s "$USER"  # then log in again`, quote(group))
	}
	return finding
}
