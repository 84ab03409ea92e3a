package amdrepo

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
)

// buildApt makes an apt repository with one suite in dir.
func buildApt(workshop, dir, suite string, by signer, releases ...contents) error {
	var group errgroup.Group
	group.SetLimit(4)
	for _, c := range releases {
		for i, p := range c.packages {
			// AMD mixes both within a release.
			compression := []string{"gzip", "xz"}[i%2]
			group.Go(func() error { return c.buildDeb(workshop, dir, p, compression) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	const index = `
list=dists/$0/main/binary-amd64
mkdir -p "$list"
apt-ftparchive packages pool > "$list/Packages"
gzip -k "$list/Packages"
field=APT::FTPArchive::Release
apt-ftparchive -o "$field::Origin=AMD ROCm" -o "$field::Suite=$0" -o "$field::Codename=$0" \
	-o "$field::Components=main" -o "$field::Architectures=amd64" release "dists/$0" > Release
mv Release "dists/$0/"
`
	if _, err := run(command(dir, "sh", "-ec", index, suite)); err != nil {
		return err
	}
	_, err := run(gpg(workshop, filepath.Join(dir, "dists", suite),
		append(by.flags(), "--output", "InRelease", "--clearsign", "Release")...))
	return err
}

func (c contents) buildDeb(workshop, repository string, p pkg, compression string) error {
	stage, err := os.MkdirTemp(workshop, "deb-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	control := fmt.Sprintf("Package: %s\nVersion: %s\nArchitecture: amd64\nMaintainer: Nobody <nobody@example.org>\n",
		p.name, p.version)
	if c.release.Series() != "4.5" {
		control += fmt.Sprintf("Installed-Size: %d\n", 1+80*len(p.files))
	}
	for _, field := range [][2]string{{"Depends", p.depends}, {"Provides", p.provides}, {"Conflicts", p.conflicts}} {
		if value := c.debField(field[1]); value != "" {
			control += field[0] + ": " + value + "\n"
		}
	}
	p.files = files(p.files, text("/DEBIAN/control", control+"Description: stand-in for a ROCm package\n"))
	poolName := strings.Replace(p.name, "miopen-hip", "MIOpen-HIP", 1)
	pool := filepath.Join(repository, "pool/main", poolName[:1], poolName)
	if err := c.stage(workshop, stage, p); err != nil {
		return err
	}
	if err := os.MkdirAll(pool, 0o755); err != nil {
		return err
	}
	// Without --nocheck dpkg-deb refuses the underscores in the names of 2.x.
	_, err = run(command(pool, "dpkg-deb", "--nocheck", "--root-owner-group", "-Z"+compression, "-z1", "--threads-max=1",
		"--build", stage, poolName+"_"+p.version+"_amd64.deb"))
	return err
}

func (c contents) debField(field string) string {
	var dependencies []string
	for _, alternatives := range c.relations(field) {
		var texts []string
		for _, r := range alternatives {
			if r.operator != "" {
				r.name += " (" + r.operator + " " + r.version + ")"
			}
			texts = append(texts, r.name)
		}
		dependencies = append(dependencies, strings.Join(texts, " | "))
	}
	return strings.Join(dependencies, ", ")
}
