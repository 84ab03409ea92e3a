package wheels

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// adaptToWSL makes the wheels' runtime reach the GPU through Windows.
func (in Installation) adaptToWSL() (err error) {
	if !in.Machine.IsWSL() {
		return nil
	}
	env := in.read()
	// The runtime opens this library by a name that a wheel cannot hold, since wheels have no links.
	for _, library := range env.Find("_rocm_sdk_core/lib/librocdxg.so.1") {
		if link := strings.TrimSuffix(library, ".1"); !in.Machine.Exists(link) {
			err = errors.Join(err, os.Symlink(filepath.Base(library), link))
		}
	}
	// A bundled runtime knows only the Linux driver, so it has to give way to the host's.
	if in.Machine.HasLibrary("libhsa-runtime64.so.1") || in.Machine.Exists("/opt/rocm/lib/libhsa-runtime64.so") {
		for _, library := range env.Find(bundledRuntime) {
			err = errors.Join(err, os.Remove(library))
		}
	}
	return err
}

const bundledRuntime = "torch/lib/libhsa-runtime64.so*"
