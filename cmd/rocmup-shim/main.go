// Command rocmup-shim stands behind every shim. It is apart from rocmup because
// it starts on every call of hipcc, and so must link little.
package main

import (
	"errors"
	"fmt"
	"os"

	"rocmup/internal/plain"
	"rocmup/shims"
)

func main() {
	err := shims.Exec(os.Args, os.Environ())
	fmt.Fprintln(os.Stderr, "rocmup:", plain.Text(err.Error()))
	if failure, ok := errors.AsType[*shims.StartError](err); ok {
		os.Exit(failure.Status)
	}
	os.Exit(1)
}
