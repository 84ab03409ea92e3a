package amdrepo

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// rpmStyle is how one rpm repository is made.
type rpmStyle struct {
	// payload is rpmbuild's name for a compression.
	payload string
	// el7 knows no boolean dependencies, and signs header and payload together.
	el7                      bool
	signsPackages, signsList bool
	by                       signer
}

// rpmNames gives the host's packages as rpm distros name them. The others, Debian's alone, are left out.
var rpmNames = map[string]string{
	"libc6": "glibc", "libnuma1": "numactl-libs libnuma1", "libpci3": "pciutils-libs", "libelf1": "elfutils-libelf",
	"libtinfo5": "ncurses-compat-libs", "libtinfo-dev": "ncurses-libs", "libdrm-amdgpu-amdgpu1": "libdrm-amdgpu",
	"libdrm-amdgpu1": "libdrm libdrm_amdgpu1", "libdrm-amdgpu-dev": "libdrm-amdgpu-devel", "libdrm-dev": "libdrm-devel",
	"libstdc++-5-dev": "libstdc++-devel", "libfile-which-perl": "perl-File-Which",
	"perl": "perl", "python3": "python3", "kmod": "kmod", "pciutils": "pciutils", "file": "file", "cuda": "cuda",
	"dkms": "dkms",
}

var develPackage = regexp.MustCompile(`-dev([\d.]*)$`)

func (c contents) rpmName(name string) string {
	if c.release.since("4.5") || name == "rocm-opencl-dev" || name == "hsakmt-roct-dev" && c.release.since("3.1") {
		if name != "rocm-dev" {
			return develPackage.ReplaceAllString(name, "-devel$1")
		}
	}
	return strings.Replace(name, "miopen-hip", "MIOpen-HIP", 1)
}

// rpmVersion splits a version as a spec wants it, with no hyphen in the release.
func rpmVersion(debian string) (version, release string) {
	version, release, _ = strings.Cut(debian, "-")
	return version, strings.ReplaceAll(release, "-", "_")
}

func (c contents) requires(p pkg, rich bool) (lines string) {
	for _, alternatives := range c.relations(p.depends) {
		var texts []string
		for _, r := range alternatives {
			if !slices.ContainsFunc(c.packages, func(other pkg) bool { return other.name == r.name }) {
				texts = append(texts, strings.Fields(rpmNames[r.name])...)
				continue
			}
			// Like AMD's, these pin the version and leave the release open.
			version, _ := rpmVersion(r.version)
			texts = append(texts, strings.TrimSpace(c.rpmName(r.name)+" "+r.operator+" "+version))
		}
		if len(texts) > 1 && rich {
			lines += "Requires: (" + strings.Join(texts, " or ") + ")\n"
		} else if len(texts) > 0 {
			lines += "Requires: " + texts[0] + "\n"
		}
	}
	return lines
}

// spec describes a whole release, so that rpmbuild starts once.
func (c contents) spec(rich bool) string {
	var spec strings.Builder
	spec.WriteString("Name: stand-in\nVersion: 1\nRelease: 1\nSummary: none\nLicense: MIT\n%description\n")
	for _, p := range c.packages {
		name := c.rpmName(p.name)
		version, release := rpmVersion(p.version)
		// Early releases did not declare the libraries that they link.
		fmt.Fprintf(&spec, "%%package -n %s\nSummary: stand-in\nVersion: %s\nRelease: %s\nAutoReqProv: %s\n%s",
			name, version, release, c.release.by("no", "4.5", "yes"), c.requires(p, rich))
		if p.provides != "" {
			fmt.Fprintf(&spec, "Provides: %s\n", p.provides)
		}
		fmt.Fprintf(&spec, "%%description -n %s\n%%files -n %s\n", name, name)
		for _, f := range p.files {
			spec.WriteString(c.installedPath(f) + "\n")
		}
	}
	return spec.String()
}

// buildRPM makes an rpm repository in dir.
func buildRPM(workshop, dir string, style rpmStyle, releases ...contents) error {
	for _, c := range releases {
		if err := c.buildRPMs(workshop, dir, style); err != nil {
			return err
		}
	}
	if style.signsPackages {
		packages, _ := filepath.Glob(filepath.Join(dir, "*.rpm")) // The pattern is well formed.
		sign := command(dir, "rpmsign", "--addsign", "-D", "__gpg /usr/bin/gpg", "-D",
			"_gpg_path "+filepath.Join(workshop, "gnupg"),
			"-D", "_gpg_name "+string(style.by.key), "-D", "_gpg_sign_cmd_extra_args --faked-system-time "+style.by.day+
				"T000000!")
		if style.el7 {
			sign.Args = append(sign.Args, "--rpmv3")
		}
		sign.Args = append(sign.Args, packages...)
		if _, err := run(sign); err != nil {
			return err
		}
	}
	if _, err := run(command(dir, "createrepo_c", "--no-database", ".")); err != nil || !style.signsList {
		return err
	}
	_, err := run(gpg(workshop, dir, append(style.by.flags(), "--armor", "--detach-sign", "repodata/repomd.xml")...))
	return err
}

func (c contents) buildRPMs(workshop, dir string, style rpmStyle) error {
	top, err := os.MkdirTemp(workshop, "rpm-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(top)
	root := filepath.Join(top, "root")
	for _, p := range c.packages {
		if err := c.stage(workshop, root, p); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(top, "release.spec"), []byte(c.spec(!style.el7)), 0o644); err != nil {
		return err
	}
	build := command(top, "rpmbuild", "-bb", "--quiet", "--noclean", "--buildroot", root, "release.spec")
	for _, macro := range []string{
		"_topdir " + top, "_rpmdir " + dir, "_dbpath " + top, "_binary_payload " + style.payload, "_build_id_links none",
		"_rpmfilename %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm", "__perl_requires %{nil}", "__script_requires %{nil}",
	} {
		build.Args = append(build.Args, "-D", macro)
	}
	_, err = run(build)
	return err
}
