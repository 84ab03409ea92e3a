package amdrepo

import (
	"bytes"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

//go:embed programs
var programs embed.FS

// releaseMark stands for the release in a compiled file, so that one
// compilation serves every release. Wherever it is used it ends a C string.
const releaseMark = "@THE-RELEASE-MARK@"

// elf is a small program or library.
type elf struct {
	// source is a file of programs/, without its ending.
	source string
	// soname is empty for a program.
	soname  string
	needs   []elf
	loads   []string
	runpath string
	// macros are further definitions for the source, as NAME=VALUE.
	macros []string
}

// stub is a library with nothing in it but a name and its needs.
func stub(soname string, needs ...elf) elf { return elf{source: "empty", soname: soname, needs: needs} }

// stubs stand for the host's libraries while linking.
func stubs(sonames string) (libraries []elf) {
	for soname := range strings.FieldsSeq(sonames) {
		libraries = append(libraries, stub(soname))
	}
	return libraries
}

// content gives the file as a release ships it.
func (e elf) content(workshop, release string) ([]byte, error) {
	path, err := e.compiled(workshop)
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(path)
	padded := release + strings.Repeat("\x00", len(releaseMark)-len(release))
	return bytes.ReplaceAll(content, []byte(releaseMark), []byte(padded)), err
}

var compilations sync.Map

func (e elf) compiled(workshop string) (string, error) {
	return once(&compilations, fmt.Sprint(e), func() (string, error) { return e.compile(workshop) })
}

func (e elf) compile(workshop string) (string, error) {
	dir, err := os.MkdirTemp(workshop, "elf-")
	if err != nil {
		return "", err
	}
	source, err := programs.ReadFile("programs/" + e.source + ".c")
	if err != nil {
		return "", err
	}
	var loads strings.Builder
	for _, name := range e.loads {
		fmt.Fprintf(&loads, "%q,", name)
	}
	output := filepath.Join(dir, e.source)
	gcc := exec.Command("gcc", "-o", output, "-s", fmt.Sprintf("-DRELEASE=%q", releaseMark), "-DLOADS="+loads.String(),
		"-x", "c", "-", "-x", "none", "-Wl,--no-as-needed,--allow-shlib-undefined,-z,noseparate-code")
	if e.soname != "" {
		gcc.Args = append(gcc.Args, "-shared", "-fPIC", "-Wl,-soname,"+e.soname)
	}
	if e.runpath != "" {
		gcc.Args = append(gcc.Args, "-Wl,--enable-new-dtags,-rpath,"+e.runpath)
	}
	for _, needed := range e.needs {
		path, err := needed.compiled(workshop)
		if err != nil {
			return "", err
		}
		gcc.Args = append(gcc.Args, path)
	}
	for _, macro := range e.macros {
		gcc.Args = append(gcc.Args, "-D"+macro)
	}
	switch e.source {
	case "clinfo":
		gcc.Args = append(gcc.Args, hostLoader)
	case "loader":
		versions := filepath.Join(dir, "versions")
		if err := os.WriteFile(versions, []byte("OPENCL_1.0 { global: cl*; };"), 0o644); err != nil {
			return "", err
		}
		gcc.Args = append(gcc.Args, "-Wl,--version-script,"+versions)
	}
	gcc.Stdin = bytes.NewReader(source)
	_, err = run(gcc)
	return output, err
}
