package main

import (
	"fmt"
	"strconv"
	"strings"

	"rocmup/testkit/amdrepo"
)

// benchSharing installs two releases in which one file of fifty differs.
func benchSharing(l *lab) ([]row, error) {
	var h home
	var used []size
	for _, version := range []string{"6.2.2", syntheticVersion} {
		packages := usualLoad.generate(version, func(number int) string {
			text := strings.Repeat(smallFile(number), 8)
			if number%50 == 0 {
				text += version
			}
			return text
		})
		r, err := l.writeRepository(version, version, amdrepo.Needing(packages...))
		if err == nil && h.dir == "" {
			h, err = l.trustingHome(r)
		}
		if err == nil {
			_, err = output(h.installFrom(r))
		}
		if err != nil {
			return nil, err
		}
		bytes, err := l.diskUsage(h.dir + "/trees")
		if err != nil {
			return nil, err
		}
		used = append(used, bytes)
	}
	return []row{ratio("disk for two releases with 98% identical files", used[1], "one of them", used[0], 1.1)}, nil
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
