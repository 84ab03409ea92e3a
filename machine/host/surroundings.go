package host

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Container names the kind of container that a process runs in. It is empty outside one.
type Container string

// The kinds whose flags differ.
const (
	Docker     Container = "Docker"
	Podman     Container = "Podman"
	Apptainer  Container = "Apptainer"
	Kubernetes Container = "Kubernetes"
	Flatpak    Container = "Flatpak"
	Snap       Container = "Snap"
	LXC        Container = "LXC"
)

// Getenv returns one of the user's variables, and whether it is set.
func (m *Machine) Getenv(name string) (value string, set bool) {
	for _, entry := range slices.Backward(m.Environ()) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// Container tells from markers that runtimes leave. An unknown one is taken for Docker.
func (m *Machine) Container() Container {
	value := func(name string) string {
		value, _ := m.Getenv(name)
		return value
	}
	switch {
	case value("APPTAINER_CONTAINER") != "" || value("SINGULARITY_CONTAINER") != "" || m.Exists("/.singularity.d"):
		return Apptainer
	case m.Exists("/.flatpak-info") || value("container") == "flatpak":
		return Flatpak
	// A classic snap, such as an editor with a terminal, has the variable but the host's root.
	case value("SNAP_NAME") != "" && m.Exists("/meta/snap.yaml"):
		return Snap
	case value("KUBERNETES_SERVICE_HOST") != "":
		return Kubernetes
	case m.Exists("/run/.containerenv") || value("container") == "podman":
		return Podman
	case value("container") == "lxc" || m.Value("/run/systemd/container") == "lxc":
		return LXC
	case m.Exists("/.dockerenv") || value("container") != "":
		return Docker
	}
	return ""
}

// SELinuxDeniesDevices reports whether SELinux keeps containers from using the devices that they are given.
func (m *Machine) SELinuxDeniesDevices() bool {
	return m.Value("/sys/fs/selinux/enforce") == "1" &&
		strings.HasPrefix(m.Value("/sys/fs/selinux/booleans/container_use_devices"), "0")
}

// MountTable lists the mounts that the user sees.
const MountTable = "/proc/self/mounts"

// DevIsNoExec reports whether /dev is mounted with noexec.
func (m *Machine) DevIsNoExec() (noExec bool) {
	for line := range strings.Lines(m.Value(MountTable)) {
		// A later mount covers an earlier one.
		if fields := strings.Fields(line); len(fields) > 3 && fields[1] == "/dev" {
			noExec = slices.Contains(strings.Split(fields[3], ","), "noexec")
		}
	}
	return noExec
}

// IsWSL reports whether the machine is a guest of Windows, where the GPU is /dev/dxg.
func (m *Machine) IsWSL() bool {
	return m.Exists("/dev/dxg") || strings.Contains(strings.ToLower(m.Value("/proc/sys/kernel/osrelease")), "microsoft")
}

// ProcessesWith lists the ids of the user's processes that were started with a variable, given as NAME=value.
func (m *Machine) ProcessesWith(variable string) (ids []int) {
	for _, dir := range m.Find("/proc", "[0-9]*") {
		id, err := strconv.Atoi(filepath.Base(dir))
		if err == nil && slices.Contains(strings.Split(m.Value(dir+"/environ"), "\x00"), variable) {
			ids = append(ids, id)
		}
	}
	return ids
}

// DevicesKnown reports whether a device that is not found is absent.
func (m *Machine) DevicesKnown() bool { return m.Exists("/dev") }
