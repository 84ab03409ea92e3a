package doctor

import "testing"

func TestReportsOfFailedInstalls(t *testing.T) {
	runLogCases(t, []logCase{
		{
			name:      "ROCm/legacy-rocm-build#2378: apt prefers Ubuntu's package",
			confirmed: true, says: "Pin-Priority",
			machine: hostOf("ubuntu", "22.04", "2.35", "6.2.0-26-generic", 0x73bf, 100300,
				writing("/etc/apt/sources.list.d/rocm.list", "deb https://repo.radeon.com/rocm/apt/5.6 jammy main\n")),
			log: "The following packages have unmet dependencies:\n" +
				" rocm-hip-runtime-dev : Depends: rocm-device-libs (= 1.0.0.50600-67~22.04) but 5.0.0-1 is to be installed",
		},
		{
			name:      "ROCm/legacy-rocm-build#4565: Ubuntu's updates are not among the sources",
			confirmed: true, says: "--pocket updates",
			machine: hostOf("ubuntu", "24.04", "2.39", "6.11.0-21-generic", 0x744c, 110000, writing(
				"/etc/apt/sources.list.d/rocm.list", "deb https://repo.radeon.com/rocm/apt/6.3.3 noble main\n",
				"/etc/apt/preferences.d/rocm-pin-600", "Package: *\nPin: release o=repo.radeon.com\nPin-Priority: 600\n",
				"/etc/apt/sources.list.d/ubuntu.sources",
				"Types: deb\nURIs: http://mirror.example/ubuntu/\nSuites: noble noble-security\nComponents: main universe\n")),
			log: "The following packages have unmet dependencies.\n" +
				" libzstd-dev : Depends: libzstd1 (= 1.5.5+dfsg2-2build1) but 1.5.5+dfsg2-2build1.1 is to be installed\n" +
				" mesa-common-dev : Depends: libdrm-dev (>= 2.4.95) but it is not installable",
		},
		{
			name:      "ROCm/legacy-rocm-build#546: rock-dkms does not build for this kernel",
			confirmed: true, says: "apt remove rock-dkms",
			machine: hostOf("ubuntu", "18.04", "2.27", "4.17.0-041700-generic", 0x687f, 90000, func(m machine) {
				m.ROCm(opt, "1.9.0", 7)
				dpkg(m, "rock-dkms 1.9-211")
				m.Write("/var/lib/dkms/amdgpu/1.9-211/build/make.log", "")
			}),
			log: "Loading new amdgpu-1.9-211 DKMS files...\nError! Bad return status for module build on kernel: 4.17.0-041700-generic (x86_64)\n" +
				"Consult /var/lib/dkms/amdgpu/1.9-211/build/make.log for more information.",
		},
		{
			name:      "ROCm/amdgpu#192: amdgpu-dkms does not build for this kernel",
			confirmed: true, says: "apt remove amdgpu-dkms",
			machine: hostOf("ubuntu", "24.04", "2.39", "6.14.0-24-generic", 0x6939, 80002,
				halfConfigured("amdgpu-dkms", "1:6.12.12.60401-2164967.24.04"),
				writing("/var/lib/dkms/amdgpu/6.12.12-2164967.24.04/build/make.log", "")),
			log: "Error! Bad return status for module build on kernel: 6.14.0-24-generic (x86_64)\n" +
				"dpkg: error processing package amdgpu-dkms (--configure):",
		},
		{
			name: "ROCm/legacy-rocm-build#1614: the driver's package has a new name",
			says: "repository of its own",
			machine: hostOf("ubuntu", "20.04", "2.31", "5.4.0-89-generic", 0x66af, 90006,
				writing("/etc/apt/sources.list", "deb [arch=amd64] https://repo.radeon.com/rocm/apt/debian/ ubuntu main\n")),
			log: "The following packages have unmet dependencies:\n rocm-dkms : Depends: rock-dkms but it is not installable",
		},
		{
			name: "ROCm/legacy-rocm-build#1644: a Perl module is in a repository that is not enabled",
			says: "not enabled",
			machine: hostOf("centos", "8", "2.28", "4.18.0-348.el8.x86_64", 0x66af, 90006,
				writing("/etc/yum.repos.d/rocm.repo", "[ROCm]\nbaseurl=https://repo.radeon.com/rocm/yum/4.2\n")),
			log: "  - nothing provides perl-File-BaseDir needed by hip-base-4.2.21155.5900.40200-21.el7.x86_64",
		},
		{
			name:      "ROCm/legacy-rocm-build#1333: rock-dkms does not build for this kernel",
			confirmed: true, says: "apt remove rock-dkms",
			machine: hostOf("ubuntu", "18.04", "2.27", "4.15.0-128-generic", 0x66af, 90006,
				halfConfigured("rock-dkms", "1:3.9-17"),
				writing("/var/lib/dkms/amdgpu/3.9-17/build/make.log", "")),
			log: "make: *** [_module_/var/lib/dkms/amdgpu/3.9-17/build] Error 2\nmake: Leaving directory '/usr/src/linux-headers-4.15.0-128-generic'",
		},
		{
			name: "ROCm/legacy-rocm-build#1169: apt's lists are older than the repository",
			says: "apt clean",
			machine: hostOf("ubuntu", "18.04", "2.27", "5.3.0-61-generic", 0x66af, 90006,
				writing("/etc/apt/sources.list.d/rocm.list",
					"deb [arch=amd64] http://repo.radeon.com/rocm/apt/debian/ xenial main\n")),
			log: "Err:25 http://repo.radeon.com/rocm/apt/debian xenial/main amd64 rocprofiler-dev amd64 1.0.0\n" +
				"  File has unexpected size (238830 != 238824). Mirror sync in progress? [IP: 192.0.2.1 80]",
		},
		{
			name: "ROCm/legacy-rocm-build#5881: a source that the server does not have", confirmed: true,
			says: "amdgpu/7.2/ubuntu",
			machine: with(func(m machine) {
				m.Distro("debian", "13", "2.41")
				writing("/etc/apt/sources.list.d/amdgpu.list", "deb https://repo.radeon.com/amdgpu/7.2/ubuntu noble main\n",
					"/etc/apt/sources.list.d/latest.list", "deb https://repo.radeon.com/amdgpu/latest/ubuntu noble main\n",
					"/etc/apt/sources.list.d/rocm.list",
					"deb https://repo.radeon.com/rocm/apt/7.2 noble main\ndeb https://repo.radeon.com/graphics/7.2/ubuntu noble main\n",
					"/etc/apt/preferences.d/repo-radeon-pin-600", "Package: *\nPin: release o=repo.radeon.com\nPin-Priority: 600\n")(m)
			}),
			log: "Hit:7 https://repo.radeon.com/rocm/apt/7.2 noble InRelease\nErr:9 https://repo.radeon.com/amdgpu/7.2/ubuntu noble Release\n  404  Not Found\n" +
				"E: The repository 'https://repo.radeon.com/amdgpu/7.2/ubuntu noble Release' does not have a Release file.",
		},
		{
			name: "sukhmeetbawa/OpenCL-AMD-Fedora#21: the packages are for RHEL 7",
			says: "another release of the distro",
			machine: hostOf("fedora", "37", "2.36", "6.0.11-300.fc37.x86_64", 0x73bf, 100300, writing(
				"/etc/yum.repos.d/fedora.repo", "[fedora]\nbaseurl=https://mirror.example/fedora\n",
				"/etc/yum.repos.d/rocm.repo", "[rocm]\nbaseurl=https://repo.radeon.com/rocm/yum/5.4/main\n")),
			log: "  - nothing provides libtinfo.so.5()(64bit) needed by comgr-2.4.0.50400-72.el7.x86_64",
		},
		{
			name:      "Comfy-Org/ComfyUI#6434: the packages are for a later Ubuntu",
			confirmed: true, says: "built for jammy, and this is ubuntu-20.04",
			machine: ubuntuOnWSL("20.04", "2.31", ubuntuSources("focal", "6.2.3 jammy")),
			log: "The following packages have unmet dependencies:\n" +
				" hsa-runtime-rocr4wsl-amdgpu : Depends: libc6 (>= 2.34) but 2.31-0ubuntu9.17 is to be installed\n" +
				" rocm : Depends: rocm-developer-tools (= 6.2.3.60203-124~22.04) but it is not going to be installed",
		},
		{
			name:      "ROCm/legacy-rocm-build#5903: apt's error is not in English",
			confirmed: true, says: "amdgpu.list.disabled",
			machine: ubuntuOnWSL("24.04", "2.39", ubuntuSources("noble", "7.2 noble"),
				writing("/etc/apt/sources.list.d/amdgpu.list", "deb https://repo.radeon.com/amdgpu/7.2/ubuntu noble main\n")),
			log: "错误:9 https://repo.radeon.com/amdgpu/7.2/ubuntu noble Release\n  404  Not Found [IP: 192.0.2.1 443]",
		},
		{
			name:      "ROCm/legacy-rocm-build#2933: DKMS keeps a driver that was removed",
			confirmed: true, says: "sudo rm -r /var/lib/dkms/amdgpu/5.18.13-1577590.22.04",
			machine: hostOf("ubuntu", "22.04", "2.35", "6.5.0-21-generic", 0x744c, 110000, installed("6.0.2", 17),
				writing("/var/lib/dkms/amdgpu/5.18.13-1577590.22.04/5.19.0-46-generic/x86_64/module/amdgpu.ko", "")),
			log: "Error! Could not locate dkms.conf file.\nFile: /var/lib/dkms/amdgpu/5.18.13-1577590.22.04/source/dkms.conf does not exist.\n" +
				"WARNING: amdgpu dkms failed for running kernel",
		},
		{
			name:      "ROCm/legacy-rocm-build#1844: the packages are for Ubuntu",
			confirmed: true, says: "built for focal",
			machine: hostOf("debian", "11", "2.31", "5.10.0-19-amd64", 0x66af, 90006, writing("/etc/apt/sources.list",
				"deb http://mirror.example/debian bullseye main\ndeb https://repo.radeon.com/rocm/apt/5.3 focal main\n")),
			log: " rocm-llvm : Depends: libstdc++-5-dev but it is not installable or\n libstdc++-7-dev but it is not installable",
		},
		{
			name:      "ROCm/legacy-rocm-build#4042: the packages are for an earlier Ubuntu",
			confirmed: true, says: "built for jammy",
			machine: hostOf("ubuntu", "24.04", "2.39", "6.8.0-48-generic", 0x744c, 110000,
				ubuntuSources("noble", "6.2.4 jammy")),
			log: "The following packages have unmet dependencies:\n hipsolver : Depends: libcholmod3 but it is not installable",
		},
		{
			name:      "ROCm/rocm-install-on-linux#583: Ubuntu's rocminfo is installed",
			confirmed: true, says: "apt remove rocminfo",
			machine: hostOf("ubuntu", "24.04", "2.39", "6.14.0-33-generic", 0x73df, 100301,
				ubuntuSources("noble", "7.0.1 noble"),
				func(m machine) { dpkg(m, "rocminfo 5.7.1-3build1") }),
			log: "Broken rocm:amd64 Depends on rocminfo:amd64 < 5.7.1-3build1 @ii mK > (= 1.0.0.70001-42~24.04)\n" +
				" rocm : Depends: rocminfo (= 1.0.0.70001-42~24.04) but 5.7.1-3build1 is to be installed",
		},
	})
}
