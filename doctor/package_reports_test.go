package doctor

import "testing"

func ubuntuSources(suite, rocm string) func(machine) {
	const line = "deb http://mirror.example/ubuntu "
	return writing("/etc/apt/sources.list", line+suite+" main universe\n"+line+suite+"-updates main universe\n",
		"/etc/apt/sources.list.d/rocm.list", "deb https://repo.radeon.com/rocm/apt/"+rocm+" main\n",
		"/etc/apt/preferences.d/rocm-pin-600", "Package: *\nPin: release o=repo.radeon.com\nPin-Priority: 600\n")
}

// The cases are made as those of TestLaterReports are.
func TestReportsOfFailedInstalls(t *testing.T) {
	runLogCases(t, []logCase{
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
		{
			name:    "hashcat/hashcat#2891: HIP is older than the program needs",
			says:    "written for another release",
			machine: hostOf("ubuntu", "20.04", "2.31", "5.4.0-80-generic", 0x67df, 80003, installed("3.8.0", 11)),
			log:     "hipFuncSetSharedMemConfig is missing from HIP shared library.",
		},
	})
}
