package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

// benchSharing installs two releases in which one file of fifty differs. Root shares files only by reflinks, so the
// installs run as another user.
func benchSharing(l *lab) ([]row, error) {
	disk, err := l.twoReleases(usualLoad, 8, 1)
	if err != nil {
		return nil, err
	}
	many := load{packages: 40, files: 40_000}
	speed, err := l.twoReleases(many, 1, l.runs)
	if err != nil {
		return nil, err
	}
	what := fmt.Sprintf("the second of those, with %d files: ", many.files)
	return []row{
		ratio("disk for two releases with 98% identical files", disk[1].used, "one of them", disk[0].used, 1.1),
		ratio(what+"time", median(speed[1].took), "the first", median(speed[0].took), 1.1),
		ratio(what+"CPU time", median(speed[1].cpu), "the first", median(speed[0].cpu), 1.1),
	}, nil
}

// installCost is that of one release in each run, and the space of the trees after it.
type installCost struct {
	took, cpu []elapsed
	used      size
}

func (l *lab) twoReleases(of load, fileSize, runs int) (costs [2]installCost, err error) {
	var releases [2]repository
	for i, version := range []string{"6.2.2", syntheticVersion} {
		packages := of.generate(version, func(number int) string {
			text := strings.Repeat(smallFile(number), fileSize)
			if number%50 == 0 {
				text += version
			}
			return text
		})
		if releases[i], err = l.writeRepository(version, version, amdrepo.Needing(packages...)); err != nil {
			return costs, err
		}
	}
	for range runs {
		h, err := l.trustingHome(releases[0])
		if err != nil {
			return costs, err
		}
		for i, r := range releases {
			install := h.installFrom(r)
			if err := h.dropRoot(install); err != nil {
				return costs, err
			}
			took, err := timed(install)
			if err != nil {
				return costs, err
			}
			cpu := elapsed(install.ProcessState.UserTime() + install.ProcessState.SystemTime())
			costs[i].took, costs[i].cpu = append(costs[i].took, took), append(costs[i].cpu, cpu)
			if costs[i].used, err = l.diskUsage(h.dir + "/trees"); err != nil {
				return costs, err
			}
		}
	}
	return costs, nil
}

func (h home) dropRoot(command *exec.Cmd) error {
	if os.Geteuid() != 0 {
		return nil
	}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: testkit.Nobody, Gid: testkit.Nobody}}
	return errors.Join(os.Chmod(h.lab.dir, 0o755), os.Chown(h.dir, testkit.Nobody, testkit.Nobody))
}

func (l *lab) diskUsage(dir string, flags ...string) (size, error) {
	text, err := output(l.command("du", append(flags, "-sB1", dir)...))
	if err != nil {
		return 0, err
	}
	bytes, err := strconv.ParseInt(strings.Fields(string(text))[0], 10, 64)
	return size(bytes), err
}

// benchWith adds a small package to a toolchain of many small files.
func benchWith(l *lab) ([]row, error) {
	many := load{packages: 40, files: 60_000}
	r, err := l.writeRepository("many", syntheticVersion, amdrepo.Needing(many.generate(syntheticVersion, smallFile)...))
	if err != nil {
		return nil, err
	}
	var h home
	var read []size
	took, err := alternate(l.runs,
		func() (_ elapsed, err error) {
			if h, err = l.trustingHome(r); err != nil {
				return 0, err
			}
			return timed(h.installFrom(r))
		},
		func() (elapsed, error) {
			cost, err := measure(h.installFrom(r, "--with", "rocprim"))
			read = append(read, cost.read)
			return cost.took, err
		})
	if err != nil {
		return nil, err
	}
	tree, err := l.diskUsage(h.dir+"/current/", "--apparent-size")
	what := fmt.Sprintf("`--with` of a small package, on %d files", many.files)
	return []row{
		ratio(what+": bytes read", median(read), "the tree", tree, 0.1),
		ratio(what+": time", took[1], "installing them", took[0], 0.35),
	}, err
}
