package installers_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"rocmup/installers"
)

// The zero Options work on this machine, and on the home that ROCMUP_HOME names.
func ExampleNew() {
	dir, err := os.MkdirTemp("", "example-")
	check(err)
	defer os.RemoveAll(dir)
	check(os.Setenv("ROCMUP_HOME", filepath.Join(dir, "home")))
	check(os.MkdirAll(filepath.Join(dir, "rocm-6.2.4/lib"), 0o755))
	check(os.WriteFile(filepath.Join(dir, "rocm-6.2.4/lib/libhsa-runtime64.so.1"), nil, 0o644))

	installer := installers.New(installers.Options{})
	defer installer.Close()
	// A zero version is read from the directory.
	var unknown installers.Outcome
	outcome, err := installer.Link(context.Background(), "vendor", filepath.Join(dir, "rocm-6.2.4"), unknown.Toolchain.Version)
	check(err)
	fmt.Println(outcome.Toolchain.Name, "is ROCm", outcome.Toolchain.Version, "and the default is", outcome.Default)
	// Output: vendor is ROCm 6.2.4 and the default is vendor
}

func ExampleInstaller_Install() {
	installer := installers.New(installers.Options{})
	defer installer.Close()
	request := installers.Request{Version: "6.4"}
	request.Selection.Profile = "runtime"
	outcome, err := installer.Install(context.Background(), request)
	check(err)
	fmt.Println("ROCM_PATH =", outcome.Toolchain.Prefix)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
