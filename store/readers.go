package store

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"rocmup/home"

	"golang.org/x/sys/unix"
)

// JobDays is how long gc waits in a shared home, whose jobs it cannot see. Few clusters let a job run for longer.
const JobDays = 7

// isShared reports whether other users or other machines can reach the home.
func (s *Store) isShared() bool { return s.hasOtherReaders() || s.isOnNetwork() }

var networkFileSystems = []string{
	"nfs", "nfs4", "lustre", "gpfs", "beegfs", "ceph", "panfs", "wekafs", "afs", "cifs", "smb3", "gfs2", "ocfs2",
	"fuse.glusterfs", "fuse.ceph-fuse",
}

func (s *Store) isOnNetwork() bool {
	table, _ := s.options.Machine.ReadFile("/proc/self/mounts") // Without it, the home counts as local.
	var deepest, kind string
	trees := realPath(s.path(home.TreesDir)) + "/"
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 2 && len(fields[1]) >= len(deepest) &&
			strings.HasPrefix(trees, strings.TrimSuffix(fields[1], "/")+"/") {
			deepest, kind = fields[1], fields[2]
		}
	}
	return slices.Contains(networkFileSystems, kind)
}

// hasOtherReaders reports whether anyone but its owner can reach what is in the home.
func (s *Store) hasOtherReaders() bool {
	for dir := realPath(s.home.Dir); ; dir = filepath.Dir(dir) {
		var stat unix.Stat_t
		if unix.Stat(dir, &stat) != nil {
			return false
		}
		if stat.Mode&0o001 == 0 && (stat.Mode&0o010 == 0 || isPrivateGroup(stat) && !hasACL(dir)) {
			return false
		}
		if dir == filepath.Dir(dir) {
			return true
		}
	}
}

// isPrivateGroup knows the group that most distros make for each user alone.
func isPrivateGroup(stat unix.Stat_t) bool {
	owner, ownerErr := user.LookupId(strconv.Itoa(int(stat.Uid)))
	group, groupErr := user.LookupGroupId(strconv.Itoa(int(stat.Gid)))
	return ownerErr == nil && groupErr == nil && owner.Username == group.Name
}

func hasACL(dir string) bool {
	size, err := unix.Getxattr(dir, "system.posix_acl_access", nil)
	return err == nil && size > 0
}

// waitAfter returns when the jobs that started before a path was last dated have had their time, and whether that is
// still to come.
func waitAfter(path string) (until time.Time, waits bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return until, false
	}
	until = info.ModTime().Add(JobDays * 24 * time.Hour).Truncate(time.Second)
	return until, time.Now().Before(until)
}
