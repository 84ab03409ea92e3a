package app

import (
	"path/filepath"
	"slices"
	"strings"

	"rocmup/internal/environ"
	"rocmup/internal/fault"
	"rocmup/machine/host"
	"rocmup/machine/loader"
	"rocmup/rocm"
	"rocmup/shims"
)

// bindLibraries makes a program that another toolchain built take t's libraries, even where it has an RPATH to that
// one. It fails if t lacks one of them, and then says whether the program would mix the two.
func (s *Session) bindLibraries(t rocm.Toolchain, command *shims.Command) (mixes bool, _ error) {
	h, err := s.Home()
	if err != nil {
		return false, err
	}
	machine, v := host.Local(), environ.Parse(command.Env)
	// ownerOf names the toolchain in which an object is one of ROCm's.
	ownerOf := func(o *loader.Object) string {
		rest, inHome := strings.CutPrefix(o.Path, h.Prefix("")+"/")
		name, _, _ := strings.Cut(rest, "/")
		switch {
		case strings.Contains(o.RealPath, "/"+rocm.HostDir+"/"):
		case t.Prefix != "" && strings.HasPrefix(o.RealPath, machine.RealPath(t.Prefix)+"/"):
			return t.Name
		case inHome:
			return name
		}
		return ""
	}
	objects := objectsOf(machine, command.Path, v)
	var preloads []string
	var lacking []*loader.Object
	for _, o := range objects {
		builder := ownerOf(o)
		if builder == "" || builder == t.Name || o.Parent == nil || ownerOf(o.Parent) == builder {
			continue
		}
		// The loader splits its list at blanks.
		if own := libraryOf(machine, t, o.Name); own != "" && !strings.Contains(own, " ") {
			preloads = append(preloads, own)
		} else {
			lacking = append(lacking, o)
		}
	}
	if len(lacking) > 0 {
		// If t has one of them in another major release, no further component would help.
		o := lacking[max(0, slices.IndexFunc(lacking, func(o *loader.Object) bool { return hasAnyVersion(machine, t, o.Name) }))]
		mixes = slices.ContainsFunc(objects, func(o *loader.Object) bool { return ownerOf(o) == t.Name })
		return mixes, s.cannotSwitch(machine, t, command.Path, o.Name, ownerOf(o))
	}
	if len(preloads) > 0 {
		v.Append(shims.PreloadVariable, preloads...)
		command.Env = v.Entries()
	}
	return false, nil
}

// objectsOf lists what a program would load, if it has a search path of its own.
func objectsOf(machine *host.Machine, program string, v environ.Variables) []*loader.Object {
	program, _ = filepath.Abs(program) // On failure there is no such file.
	if object, err := machine.Object(program); err != nil || len(object.RPath)+len(object.RunPath) == 0 {
		return nil
	}
	var libraryPath []loader.File
	for _, dir := range v.List("LD_LIBRARY_PATH") {
		libraryPath = append(libraryPath, loader.File{Machine: machine, Path: dir})
	}
	process := loader.New(machine, libraryPath)
	process.Load(loader.File{Machine: machine, Path: program})
	return process.Objects
}

// libraryOf returns the first of a toolchain's libraries that matches a pattern, or nothing.
func libraryOf(machine *host.Machine, t rocm.Toolchain, pattern string) string {
	for _, dir := range t.Layout.Libraries {
		if found := machine.Find(t.Path(dir), pattern); len(found) > 0 {
			return found[0]
		}
	}
	return ""
}

func hasAnyVersion(machine *host.Machine, t rocm.Toolchain, library string) bool {
	stem, _, _ := strings.Cut(library, ".so")
	return libraryOf(machine, t, stem+".so*") != ""
}

func (s *Session) cannotSwitch(machine *host.Machine, t rocm.Toolchain, program, library, builder string) error {
	failure := fault.Errorf("%s has no %s, so %s would take that of %s, which built it", t.Name, library, program, builder)
	if libraryOf(machine, t, library) != "" {
		failure = fault.Errorf("%s is bound to the %s of %s, which built it", program, library, builder)
	}
	if part, known := s.hardware().PartOf(library); !hasAnyVersion(machine, t, library) && t.Name != rocm.System {
		if stem, _, _ := strings.Cut(library, ".so"); !known {
			part.Component = rocm.Component(strings.ToLower(strings.TrimPrefix(stem, "lib")))
		}
		failure = failure.Then(adding(t, part.Component)...)
	} else {
		failure = failure.Next("to try %s, build the program with it", t.Name)
	}
	return failure.Next("to run it as it was built, run: rocmup run %s -- %s", builder, program)
}
