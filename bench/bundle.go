package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"rocmup/installers/bundle"
	"rocmup/testkit/realrocm"
)

// ownApt needs no root, and changes nothing outside the directory "apt".
const ownApt = `own() { command=$1; shift; apt-$command -o Dir::State::Lists="$HOME/apt" -o Dir::Cache="$HOME/apt" "$@"; }
	`

// benchBundles weighs bundles for one GPU against what apt installs to run the same programs, on Debian 14.
func benchBundles(l *lab) (rows []row, _ error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("a root of Debian 14 needs root")
	}
	enter, err := realrocm.Debian14.Root()
	if err != nil {
		return nil, err
	}
	dir, err := l.fresh("bundles")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	inDebian := func(script string, args ...string) ([]byte, error) {
		argv := enter(append([]string{"sh", "-ec", ownApt + script, "sh"}, args...)...)
		// The root sees only the temporary directory, so the cache that -cache names is of no use.
		command := home{l, dir + "/rocmup", dir + "/cache"}.command(argv[0], argv[1:]...)
		command.Dir, command.Env = dir, append(command.Env, "HOME="+dir, "PATH="+l.path("bin")+":/usr/sbin:/usr/bin")
		return output(command)
	}
	for name, source := range realrocm.Samples {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(source), 0o644))
	}
	log.Print("installing Debian 14's ROCm and llama.cpp")
	if err == nil {
		_, err = inDebian(`rocmup install --from distro --with rocblas,hipblas --gpu gfx1030
			mkdir -p apt/partial; own get -qq update; own get -qq download "$@"
			for file in *.deb; do dpkg-deb -x "$file" llama; done`+realrocm.BundleSamples, realrocm.LlamaPackages...)
	}
	if err != nil {
		return nil, err
	}
	for _, sample := range []struct {
		name, what, library string
		packages            []string
		reach               float64
	}{
		{"kernel", "a HIP kernel", "libamdhip64.so", nil, 0},
		{"opencl", "an OpenCL program", "libamdocl64.so", []string{"ocl-icd-libopencl1"}, 0},
		{"sgemm", "a rocBLAS program", "librocblas.so", nil, 0.333},
		{"llama", "llama.cpp", "libamdhip64.so", realrocm.LlamaPackages, 0.333},
	} {
		var record bundle.Record
		text, err := os.ReadFile(filepath.Join(dir, "bundles", sample.name, bundle.RecordFile))
		if err := errors.Join(err, json.Unmarshal(text, &record)); err != nil {
			return rows, err
		}
		text, err = inDebian(`own cache show --no-all-versions $(own get install --simulate --no-install-recommends "$@" |
			awk '/^Inst / {print $2}') | awk '/^Installed-Size:/ {sum += $2} END {print sum}'`,
			append(sample.packages, packageOf(record, sample.library))...)
		kibibytes, parseErr := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		if err := errors.Join(err, parseErr); err != nil {
			return rows, err
		}
		rows = append(rows, ratio(fmt.Sprintf("`bundle` of %s", sample.what), size(record.Size),
			"what apt installs to run it", size(kibibytes<<10), sample.reach))
	}
	return rows, nil
}

// packageOf names a library's package, which changes with its soname.
func packageOf(record bundle.Record, library string) string {
	for _, file := range record.Files {
		if strings.HasPrefix(path.Base(file.Path), library) {
			return file.Package
		}
	}
	return library
}
