package stage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"rocmup/installers/choose"
	"rocmup/installers/resolve"
	"rocmup/rocm"
)

// Missing lists the libraries that the tree needs and that the loader would not find.
func (t Tree) Missing() (libraries []choose.Library) {
	for _, finding := range t.Findings {
		soname := finding.MissingLibrary
		if soname == "" || strings.Contains(soname, "/") ||
			slices.ContainsFunc(libraries, func(l choose.Library) bool { return l.Soname == soname }) {
			continue
		}
		libraries = append(libraries, choose.Library{Soname: soname,
			Reason: path.Base(finding.NeededBy) + " needs " + soname + ", which no package declares"})
	}
	return libraries
}

// Holds downloads a package and reports whether it has a library. One that cannot be read has none.
func (s Stager) Holds(ctx context.Context, item resolve.Item, soname string) bool {
	file, err := s.Client.Get(ctx, item.File())
	if err != nil {
		return false
	}
	payload, err := s.open(item, file)
	if err != nil {
		return false
	}
	defer payload.Close()
	for ctx.Err() == nil {
		header, err := payload.Next()
		if err != nil || path.Base(header.Name) == soname {
			return err == nil
		}
	}
	return false
}

// linkAliases makes the links that a package script would make to one of several libraries of the host. It returns
// those of them that the tree then takes from the host.
func (s *staging) linkAliases(dir string) (hostLibraries []string, err error) {
	for _, library := range s.plan.Libraries {
		aliases, name := resolve.AliasesOf(s.Manifest.Contents(s.plan.Build), library.Soname), "lib/"+library.Soname
		if i := slices.IndexFunc(aliases, s.Machine.HasLibrary); i >= 0 {
			hostLibraries = append(hostLibraries, aliases[i])
			err = errors.Join(err, s.builder.LinkToHost(name, s.Machine.FindLibrary(aliases[i])))
			continue
		}
		for _, alias := range aliases {
			for _, below := range []string{"/lib*/", "/lib/*/"} {
				if found, _ := fs.Glob(os.DirFS(dir), rocm.HostDir+below+alias); len(found) > 0 {
					err = errors.Join(err, s.builder.Symlink(name, found[0]))
				}
			}
		}
	}
	return hostLibraries, err
}
