// Package scripted gives a world toolchains without an install, for tests of shims, shells and module files. Their
// commands are shell scripts: hipcc prints which toolchain it belongs to, and rocexec runs its arguments.
package scripted

import (
	"path/filepath"
	"syscall"

	"rocmup/home"
	"rocmup/rocm"
	"rocmup/store"
	"rocmup/testkit"
)

// Toolchains adds 2.10.0, which is the default, and 3.1.0. Only 3.1.0 has rocgdb.
func Toolchains(w *testkit.World) {
	w.T.Helper()
	w.With(Toolchain("2.10.0", "gfx900"), Toolchain("3.1.0", "gfx906", "rocgdb"))
}

// Toolchain adds one, in ~/linked/NAME, that sets HCC_AMDGPU_TARGET to gpu. The first becomes the default.
func Toolchain(name, gpu string, moreCommands ...string) testkit.Option {
	return func(w *testkit.World) {
		w.T.Helper()
		dir := filepath.Join(w.Dir, "linked", name)
		commands := map[string]string{"rocexec": "bin/rocexec"}
		w.Write(dir+"/bin/rocexec", "#!/bin/sh\nexec \"$@\"\n")
		for _, command := range append(moreCommands, "hipcc") {
			commands[command] = "bin/" + command
			w.Write(dir+"/bin/"+command, "#!/bin/sh\necho \"${0##*/} of "+name+" in $ROCM_PATH\"\n")
		}
		commit(w, rocm.Toolchain{
			Name: name, Version: rocm.MustParseVersion(name), Source: rocm.Linked, LinkedDir: dir,
			Layout: rocm.Layout{
				Commands: commands,
				SearchPaths: map[string][]string{"PATH": {"bin"}, "LD_LIBRARY_PATH": {"lib"},
					"CMAKE_PREFIX_PATH": {"."}},
				PathVariables: map[string]string{"ROCM_PATH": ".", "ROCM_HOME": "."},
				Variables:     map[string]string{"HCC_AMDGPU_TARGET": gpu},
			},
		})
	}
}

func commit(w *testkit.World, added rocm.Toolchain) {
	w.T.Helper()
	options := store.Options{Shim: filepath.Join(testkit.Binaries(w.T), "rocmup-shim")}
	// The commit copies the shim. A fork meanwhile would make running it fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	_, err := store.Open(home.Home{Dir: w.Home}, options).Change(w.T.Context(), "link "+added.Name, func(c *store.Change) error {
		c.Put(added)
		c.DefaultIfFirst(added.Name)
		return nil
	})
	w.Must(err)
}

// Output is what a toolchain's hipcc prints when it runs with that toolchain's variables.
func Output(w *testkit.World, name string) string {
	return "hipcc of " + name + " in " + w.InHome("toolchains", name) + "\n"
}
