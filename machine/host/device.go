package host

import (
	"encoding/binary"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Unmapped is the id that a user namespace shows for an owner from outside it.
const Unmapped = 65534

// OpenResult is the result of opening a device to read and write: Opens, the
// name of an errno, or nothing if that is unknown.
type OpenResult string

// The results that tell causes apart.
const (
	Opens        OpenResult = "ok"
	NoPermission OpenResult = "EACCES"
	CgroupDenied OpenResult = "EPERM"
)

// Device is a node under /dev, as the user sees it.
type Device struct {
	UID   int         `json:"uid"`
	GID   int         `json:"gid"`
	Group string      `json:"group,omitempty"`
	Mode  fs.FileMode `json:"mode"`
	ACL   []ACLEntry  `json:"acl,omitempty"`
	Open  OpenResult  `json:"open,omitempty"`
}

// ACLEntry is one entry of a POSIX access ACL, in the kernel's numbers.
type ACLEntry struct {
	Tag        uint16 `json:"tag"`
	Permission uint16 `json:"permission"`
	ID         uint32 `json:"id"`
}

const (
	aclUser        = 0x02
	aclOwningGroup = 0x04
	aclGroup       = 0x08
	readWrite      = 0o6
)

// Device describes the node at path. It is false if there is none.
func (m *Machine) Device(path string) (Device, bool) {
	if path == "" {
		return Device{}, false
	}
	return m.OpenDevice(path)
}

func (d directory) describeDevice(path string) (Device, bool) {
	located := d.locate(path)
	info, err := os.Stat(located)
	if err != nil {
		return Device{}, false
	}
	owner := info.Sys().(*syscall.Stat_t)
	device := Device{UID: int(owner.Uid), GID: int(owner.Gid), Mode: info.Mode().Perm()}
	for _, group := range slices.Backward(parseAccounts(d.text("/etc/group"))) {
		if group.id == device.GID {
			device.Group = group.name
		}
	}
	attribute := make([]byte, 4096)
	if n, err := unix.Getxattr(located, "system.posix_acl_access", attribute); err == nil {
		device.ACL = parseACL(attribute[:n])
	}
	return device, true
}

func (d directory) OpenDevice(path string) (Device, bool) {
	device, found := d.describeDevice(path)
	if user := d.User(); found && user.Known {
		device.Open = NoPermission
		if device.admits(user) {
			device.Open = Opens
		}
	}
	return device, found
}

func parseACL(attribute []byte) []ACLEntry {
	const header, entrySize = 4, 8
	if len(attribute) < header+entrySize {
		return nil
	}
	entries := make([]ACLEntry, (len(attribute)-header)/entrySize)
	_, _ = binary.Decode(attribute[header:], binary.LittleEndian, entries) // The length was checked.
	return entries
}

// admits follows acl(5). With an ACL, the mode's group bits are its mask.
func (d Device) admits(user User) bool {
	grants := func(bits fs.FileMode) bool { return bits&readWrite == readWrite }
	// A namespace's root has no power over files from outside it.
	if foreign := user.Mapped && (d.UID == Unmapped || d.GID == Unmapped); user.UID == 0 && !foreign {
		return true
	}
	if user.UID == d.UID {
		return grants(d.Mode >> 6)
	}
	entries := d.ACL
	if entries == nil {
		entries = []ACLEntry{{Tag: aclOwningGroup, Permission: readWrite}}
	}
	inGroup, granted := false, false
	for _, entry := range entries {
		allowed := grants(fs.FileMode(entry.Permission) & (d.Mode >> 3))
		switch {
		case entry.Tag == aclUser && int(entry.ID) == user.UID:
			return allowed
		case entry.Tag == aclOwningGroup && slices.Contains(user.Groups, d.GID),
			entry.Tag == aclGroup && slices.Contains(user.Groups, int(entry.ID)):
			inGroup, granted = true, granted || allowed
		}
	}
	return granted || !inGroup && grants(d.Mode)
}
