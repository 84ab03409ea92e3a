package host_test

import (
	"encoding/binary"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"rocmup/machine/host"
	"rocmup/machine/recording"
	"rocmup/testkit"
	"rocmup/testkit/fakeelf"
	"rocmup/testkit/fakemachine"
)

func TestLinksStayInsideTheSysroot(t *testing.T) {
	outside, m := fakemachine.Empty(t), fakemachine.Empty(t)
	outside.Write("/file", "outside")
	m.Write("/file", "inside")
	m.Link("/etc/absolute", "/file")
	m.Link("/etc/upward", "../../../../../../file")
	m.Link("/etc/escape", outside.Path("/file"))
	m.Link("/etc/loop", "loop")
	if err := syscall.Mkfifo(m.Path("/etc/pipe"), 0o644); err != nil {
		t.Fatal(err)
	}
	machine, got := m.Open(), map[string]string{}
	for _, path := range machine.Glob("/e*/*") {
		got[path] = machine.Value(path)
	}
	want := map[string]string{"/etc/absolute": "inside", "/etc/upward": "inside", "/etc/escape": "", "/etc/loop": "",
		"/etc/pipe": ""}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestGlibcOfATreeMadeByHand(t *testing.T) {
	for want, fill := range map[string]func(*fakemachine.Machine){
		"2.37": func(m *fakemachine.Machine) {
			m.Write("/lib64/libc.so.6", "GLIBC_2.36\x00GNU C Library (GNU libc) stable release version 2.37.\n")
		},
		"2.31": func(m *fakemachine.Machine) { m.Write("/lib/x86_64-linux-gnu/libc-2.31.so", "") },
		"2.17": func(m *fakemachine.Machine) {
			m.Write("/lib64/libc-2.17.so", "")
			m.Link("/lib64/libc.so.6", "libc-2.17.so")
		},
		"2.28": func(m *fakemachine.Machine) { m.Write("/usr/lib/libc.so.6", "GLIBC_2.9\x00GLIBC_2.28\x00") },
		"0.0":  func(m *fakemachine.Machine) { m.Write("/usr/lib/libc.so.6", "") },
	} {
		m := fakemachine.Empty(t)
		fill(m)
		if got := m.Open().Glibc().Series(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLibrariesAgreeWithThisMachinesTools(t *testing.T) {
	testkit.NeedTools(t, "getconf", "/sbin/ldconfig")
	machine := host.Local()
	if output, err := exec.Command("getconf", "GNU_LIBC_VERSION").Output(); err != nil ||
		strings.TrimSpace(string(output)) != "glibc "+machine.Glibc().Series() {
		t.Errorf("getconf says %q (%v), and we %s", output, err, machine.Glibc())
	}
	listing, err := exec.Command("/sbin/ldconfig", "-p").Output()
	if err != nil || !strings.Contains(string(listing), "libc.so.6") {
		t.Fatalf("%v: %s", err, listing)
	}
	for line := range strings.Lines(string(listing)) {
		if fields := strings.Fields(line); strings.Contains(line, "x86-64) =>") && !strings.Contains(string(listing),
			machine.FindLibrary(fields[0])+"\n") || strings.Contains(line, "x86-64) =>") && !machine.HasLibrary(fields[0]) {
			t.Errorf("we find %q for: %s", machine.FindLibrary(fields[0]), line)
		}
	}
}

func TestLibrariesWithoutACache(t *testing.T) {
	m := fakemachine.Empty(t)
	m.Write("/etc/ld.so.conf", "# comment\r\ninclude ld.so.conf.d/*.conf\r\ninclude /etc/ld.so.conf\r\n")
	m.Write("/etc/ld.so.conf.d/rocm.conf", "/opt/my rocm/lib/ # why\n")
	m.Write("/opt/my rocm/lib/liba.so.1", "")
	m.Write("/usr/lib/lib32.so.1", fakeelf.File{Machine: 3}.String())
	m.Link("/usr/lib/libdangling.so.1", "gone")
	machine := m.Open()
	if got := slices.DeleteFunc([]string{"liba.so.1", "lib32.so.1", "libdangling.so.1"}, func(name string) bool {
		return !machine.HasLibrary(name)
	}); !slices.Equal(got, []string{"liba.so.1"}) {
		t.Errorf("found %q", got)
	}
}

func TestACLGrantsADevice(t *testing.T) {
	const user, group = 0x02, 0x08
	for _, c := range []struct {
		entry host.ACLEntry
		mask  uint16
		want  host.OpenResult
	}{
		{host.ACLEntry{Tag: user, Permission: 6, ID: fakemachine.UID}, 6, host.Opens},
		{host.ACLEntry{Tag: user, Permission: 6, ID: fakemachine.UID}, 4, host.NoPermission},
		{host.ACLEntry{Tag: user, Permission: 6, ID: 7}, 6, host.NoPermission},
		{host.ACLEntry{Tag: group, Permission: 6, ID: 44044}, 6, host.Opens},
	} {
		m := fakemachine.New(t)
		m.Groups(44044)
		entries := []host.ACLEntry{{Tag: 0x01, Permission: 6}, {Tag: 0x04, Permission: 6},
			{Tag: 0x10, Permission: c.mask}, {Tag: 0x20}, c.entry}
		slices.SortFunc(entries, func(a, b host.ACLEntry) int { return int(a.Tag) - int(b.Tag) })
		attribute, _ := binary.Append([]byte{2, 0, 0, 0}, binary.LittleEndian, entries)
		if err := unix.Setxattr(m.Path("/dev/kfd"), "system.posix_acl_access", attribute, 0); err != nil {
			testkit.Skip(t, "needs ACLs in %s: %v", os.TempDir(), err)
		}
		if device, _ := m.Open().Device("/dev/kfd"); device.Open != c.want || len(device.ACL) != len(entries) {
			t.Errorf("%+v under the mask %o gives %+v", c.entry, c.mask, device)
		}
	}
}

func TestRootOfAUserNamespaceCannotOpenTheHostsDevice(t *testing.T) {
	testkit.NeedRoot(t, "give a file to another user")
	m := fakemachine.New(t)
	m.Write("/proc/self/status", "Uid:\t0\t0\t0\t0\nGid:\t0\t0\t0\t0\n")
	if err := os.Chown(m.Path("/dev/kfd"), host.Unmapped, 2); err != nil {
		t.Fatal(err)
	}
	for mapping, want := range map[string]host.OpenResult{"0 0 4294967295": host.Opens, "0 1000 1": host.NoPermission} {
		m.Write("/proc/self/gid_map", mapping)
		if device, _ := m.Open().Device("/dev/kfd"); device.Open != want {
			t.Errorf("the mapping %s gives %s", mapping, device.Open)
		}
	}
}

func TestLiveDeviceIsOpened(t *testing.T) {
	m := fakemachine.New(t)
	for path, want := range map[string]host.OpenResult{"/dev/kfd": host.Opens, "/dev": "EISDIR"} {
		if device, found := host.Local().Device(m.Path(path)); !found || device.Open != want {
			t.Errorf("%s gives %+v", path, device)
		}
	}
}

func TestGPUsStandInTheRuntimesOrder(t *testing.T) {
	m := fakemachine.New(t)
	m.Card(0x6921, "radeon")
	for range 10 {
		m.GPU(0x740f, 90010)
	}
	m.Write("/usr/share/libdrm/amdgpu.ids", "1.0.0\n740F,\t00,\tAMD Instinct MI210\n")
	gpus := m.Open().GPUs()
	if len(gpus) != 11 || gpus[9].Nodes[0].Number != 10 || gpus[9].Target() != "gfx90a" ||
		gpus[9].Name != "AMD Instinct MI210" || gpus[10].PCIID() != "1002:6921" {
		t.Errorf("got %+v", gpus)
	}
}

func TestOtherVendorICDs(t *testing.T) {
	m := fakemachine.Empty(t)
	for name, library := range map[string]string{"nvidia.icd": "libnvidia-opencl.so.1\r\n",
		"x.icd": "/opt/rocm/lib/libamdocl64.so", "rusticl.icd": "libRusticlOpenCL.so.1", "empty.icd": "", "pocl.txt": "libpocl.so"} {
		m.Write(host.VendorsDir+"/"+name, library)
	}
	if diff := cmp.Diff(map[string]string{"nvidia.icd": "libnvidia-opencl.so.1\n"}, m.Open().OtherVendorICDs()); diff != "" {
		t.Error(diff)
	}
}

// FuzzMachine puts one text into every file that is parsed.
func FuzzMachine(f *testing.F) {
	cache, _ := os.ReadFile("/etc/ld.so.cache") // Without one, there is a seed less.
	for _, seed := range []string{"simd_count 4\ngfx_target_version 90010\nlocation_id 256\n", "Uid:\t1 1\nGroups: 4\n",
		"a:x:1:b,c\n", "include /etc/*\n/lib\n", "blacklist amdgpu\n", "0x1002", "glibc-ld.so.cache1.1\x01\x00\x00\x00" + strings.Repeat("\x03", 60), string(cache[:min(len(cache), 2000)])} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m := fakemachine.Empty(t)
		card := m.Card(1, "")
		for _, path := range []string{
			card + "/device", card + "/uevent", fakemachine.Nodes + "/1/properties", "/proc/self/status",
			"/proc/self/environ", "/proc/cmdline", "/dev/kfd", "/dev/kmsg",
			"/etc/group", "/etc/passwd", "/etc/ld.so.conf", "/etc/ld.so.cache", "/etc/modprobe.d/a.conf",
			"/lib/libc.so.6", host.VendorsDir + "/a.icd",
		} {
			m.Write(path, text)
		}
		recorder := recording.Start(m.Open())
		recorder.Driver()
		recorder.Device("/dev/kfd")
		recorder.ICDs()
		if gpus := recorder.GPUs(); len(gpus) == 0 {
			t.Error("the card is gone")
		}
		data, err := recorder.Finish()
		m.Write("/recording", string(data))
		if _, openErr := recording.Open(m.Path("/recording")); err != nil || openErr != nil {
			t.Errorf("%v, %v", err, openErr)
		}
	})
}
