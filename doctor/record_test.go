package doctor

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rocmup/internal/fault"
	"rocmup/machine/aptconf"
	"rocmup/machine/host"
	"rocmup/machine/recording"
	"rocmup/machine/rpmconf"
	"rocmup/testkit/fakemachine"
	"rocmup/testkit/fakerepo"
)

// private has every kind of secret that a recording must leave out, each with "SECRET" or a name in it.
func private(t *testing.T) machine {
	m := fakemachine.New(t)
	m.GPU(0x740f, 90010, "unique_id 1801979520617338022", "hive_id 12609507387757274807")
	m.Setenv("HOME=/u/staff/a.smith", "USER=alice", "HOSTNAME=workbox", "AWS_ACCESS=SECRET", "HIP_API_TOKEN=SECRET",
		"https_proxy=http://SECRET@proxy.example",
		"PATH=/u/staff/a.smith/bin:/scratch/alice/bin:/home/bob_b/bin:/net/workbox/bin:/usr/bin", "ROCR_VISIBLE_DEVICES=GPU-1901ea", "APPTAINER_CONTAINER=/SECRET.sif")
	m.Write("/proc/cmdline", "root=UUID=SECRET ip=::::workbox iommu=pt")
	m.Write("/etc/hostname", "workbox.example\n")
	m.Write("/var/log/kern.log",
		"Jan 1 workbox kernel: amdgpu 0000:01:00.0: ring gfx timeout\nJan 1 workbox kernel: amdgpu 0000:01:00.0: Process SECRET pid 7\nJan 1 workbox kernel: usb: SECRET\n")
	m.Write("/etc/modprobe.d/wifi.conf", "options wifi key=SECRET\n")
	m.Write("/etc/systemd/system/SECRET.service", "Environment=SECRET\n")
	m.Write("/u/staff/a.smith/.docker/config.json", `{"currentContext": "desktop-linux", "auth": "SECRET"}`)
	m.Setenv("DOCKER_HOST=ssh://SECRET")
	m.Write("/usr/bin/ollama", "")
	m.Write("/etc/systemd/system/ollama.service",
		"ExecStart=SECRET\nUser=alice\nEnvironment=A=SECRET HIP_VISIBLE_DEVICES=0\nEnvironmentFile=-/etc/o.env\n")
	m.Write("/etc/o.env", "B=SECRET\n")
	m.Write("/etc/group", fmt.Sprintf("SECRET:x:7:bob_b\nrender:x:%d:bob_b,alice\n", fakemachine.RenderGID()))
	m.Write("/etc/ld.so.conf.d/mine.conf", "/scratch/alice/lib\n")
	m.Write("/scratch/alice/lib/libmine.so.1", "")
	m.Write("/scratch/alice/lib/SECRET.txt", "")
	m.Write(host.DpkgStatus,
		"Package: libnuma1\nStatus: install ok installed\nMaintainer: SECRET\nVersion: 2.0\nProvides: numa\nDescription: x\n SECRET\n\n")
	m.Write("/etc/apt/sources.list",
		"# asked for by SECRET\ndeb [signed-by=/usr/share/keyrings/a.gpg] https://alice:SECRET@mirror.example/debian bookworm main\n")
	m.Write("/usr/share/keyrings/a.gpg", string(fakerepo.NewKey().Binary()))
	m.Write("/etc/apt/apt.conf.d/80proxy",
		"Acquire::http::Proxy \"http://me:p@ss/SECRET@proxy.example:3128\";\nAcquire::Check-Valid-Until \"false\";\n")
	m.Write("/etc/dnf/dnf.conf", "[main]\nproxy_username=SECRET\nproxy_password = SECRET\n")
	m.Write("/etc/dnf/vars/token", "SECRET")
	m.Write("/etc/yum.repos.d/a.repo",
		"[a]\nbaseurl=https://mirror.example/a?arch=x86_64&access_token=SECRET\npassword=SECRET\ngpgkey=file:///etc/pki/a.asc\n")
	m.Write("/etc/pki/a.asc", string(fakerepo.NewKey().Armored()))
	m.Write("/etc/apt/apt.conf.d/90hook", `DPkg::Post-Invoke {"curl -H 'Authorization: Bearer SECRET' x.example";};
		Unattended-Upgrade::Mail "SECRET@example.com";`)
	m.Write("/etc/apt/sources.list.d/Alices-tools.sources",
		"Types: deb\nURIs: https://ppa.example/9SECRET7/alicework?SECRET\nSuites: s\nComponents: main\nX-Owner: SECRET\n")
	m.Write("/etc/apt/sources.list.d/list.list", "deb mirror+file:/etc/apt/servers s main # SECRET\n")
	m.Write("/etc/apt/servers", "# SECRET\nhttps://me:SECRET@a.example/x9SECRET/debian\n")
	m.Write("/etc/apt/preferences", "Explanation: SECRET\nPin: origin a.example\n")
	m.Write("/etc/dnf/vars/customer", "SECRET")
	m.Write("/etc/yum.repos.d/b.repo", "[b:alice]\nname=SECRET\nbaseurl=https://b.example/$customer/SECRET1/?id=SECRET\n")
	m.Write("/etc/modprobe.d/gpu.conf", "# SECRET amdgpu\ninstall amdgpu /opt/SECRET\n")
	m.Write("/etc/ld.so.conf.d/xalicex.conf", "# SECRET\n/usr/local/myalicebuild/lib\n")
	m.Write("/usr/local/myalicebuild/lib/libalice.so.1", "")
	m.Setenv("ROCM_LICENCE=7SECRET7", "HIP_MIRROR=https://a.example/7SECRET7/?SECRET")
	return m
}

func TestRecordingLeavesOutWhatIsPrivate(t *testing.T) {
	data, err := Record(t.Context(), Request{Machine: private(t).Open(), Manifest: known()})
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		for _, secret := range []string{"SECRET", "alice", "smith", "bob_b", "workbox", "1801979520617338022",
			"12609507387757274807", "1901ea"} {
			if strings.Contains(strings.ToLower(line), strings.ToLower(secret)) {
				t.Errorf("it holds %s: %s", secret, line)
			}
		}
	}
}

func TestRecordingHasWhatAPlanNeeds(t *testing.T) {
	original := private(t).Open()
	recorded := replay(t, Request{Machine: original, Manifest: known()}, nil)
	describe := func(m *host.Machine) []any {
		source, repository := aptconf.Sources(m)[0], rpmconf.Repositories(m)[0]
		keyrings, _ := aptconf.ReadSettings(m).Keys(source)
		return []any{
			m.OSRelease(), m.Glibc(), m.HasLibrary("libmine.so.1"), m.HasLibrary("libnuma.so.1"),
			m.HasLibrary("libgone.so"), m.DpkgPackages(),
			source.Suite, source.IgnoreExpiry, keyrings, repository.ID, m.Value(repository.Keys[0]), m.Container(), m.ReadLog(),
		}
	}
	if diff := cmp.Diff(describe(original), describe(recorded)); diff != "" {
		t.Error(diff)
	}
	if got := aptconf.Sources(recorded)[0].URI; got != "https://mirror.example/debian" {
		t.Errorf("the source is %s", got)
	}
	// The serial number is gone, and the variable still picks its GPU.
	if findings := examine(t, Request{Machine: recorded, Manifest: known()}).Findings; findings != nil {
		t.Errorf("got:\n%s", printed(findings))
	}
}

func TestRecordingOfFormat1Opens(t *testing.T) {
	recorded, err := recording.Open("testdata/format1.json")
	if err != nil {
		t.Fatal(err)
	}
	report := examine(t, Request{Machine: recorded, Manifest: known()})
	want := []string{"error device-permission", "error missing-library"}
	if !slices.Equal(kinds(report.Findings), want) || report.GPUs[0].GFX != "gfx1030" ||
		report.Toolchain.Version != "6.2.4" || recorded.Glibc().Series() != "2.36" {
		t.Errorf("got %+v\n%s", report, printed(report.Findings))
	}
}

func TestWhatIsNoRecordingIsRefused(t *testing.T) {
	m := fakemachine.Empty(t)
	for text, want := range map[string]string{
		`{"format": 3, "files": []}`:          "newer rocmup",
		"\ufeff```json\n{\"format\": 3}\n```": "newer rocmup",
		`{"format": 1, "files": {"/`:          "not a whole recording",
		`{"gpus": []}`:                        "not a recording",
		"":                                    "--record FILE",
	} {
		m.Write("/file", text)
		if _, err := recording.Open(m.Path("/file")); err == nil || !strings.Contains(fault.Text(err), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}

func TestRecordingKeepsOnlyTheMountOfDev(t *testing.T) {
	m := fakemachine.New(t)
	m.Write("/proc/sys/kernel/osrelease", "5.8.0\n")
	m.GPU(0x15d8, 90002)
	m.Write(host.MountTable, "filer:/secret /mnt nfs rw 0 0\nudev /dev devtmpfs rw,noexec 0 0\n")
	data, err := Record(t.Context(), Request{Machine: m.Open(), Manifest: known()})
	if text := string(data); err != nil || strings.Contains(text, "filer") || !strings.Contains(text, "noexec") {
		t.Errorf("got %v and:\n%s", err, text)
	}
}
