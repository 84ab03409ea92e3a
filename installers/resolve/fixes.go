package resolve

import (
	"slices"
	"strings"

	"rocmup/installers/source/repo"
	"rocmup/manifest"
)

// need is a dependency as the manifest corrects it.
type need struct {
	repo.Dependency
	by     Pick
	reason string
}

func (r *resolver) needs(pick Pick) (needs []need) {
	// The host's packages declare what they need; they only lose what nobody may have.
	fixes := slices.DeleteFunc(slices.Clone(r.fixes),
		func(fix manifest.Fix) bool { return !fix.AppliesTo(pick.Name) || pick.ForHost && len(fix.Drop) == 0 })
	// Additions come first, so that a package that is also declared elsewhere shows the fix's reason.
	for _, fix := range fixes {
		if fix.Add != "" {
			needs = append(needs, need{alternatives(fix.Add), pick, "needed by " + pick.Name + ", undeclared: " + fix.Reason})
		}
	}
	for _, declared := range pick.Depends {
		corrected := need{by: pick, reason: "needed by " + pick.Name}
		for _, relation := range declared {
			fix, fixed := fixOf(fixes, relation.Name)
			switch {
			case r.Unwanted(relation.Name):
			case !fixed:
				corrected.Dependency = append(corrected.Dependency, relation)
			case fix.With != "":
				corrected.Dependency = append(corrected.Dependency, alternatives(fix.With)...)
				corrected.reason = "needed by " + pick.Name + " in place of " + relation.Name + ": " + fix.Reason
			}
		}
		if corrected.Dependency = slices.Compact(corrected.Dependency); len(corrected.Dependency) > 0 {
			needs = append(needs, corrected)
		}
	}
	return needs
}

// fixOf returns the last fix that drops or replaces a dependency, so a site's wins.
func fixOf(fixes []manifest.Fix, name string) (manifest.Fix, bool) {
	for _, fix := range slices.Backward(fixes) {
		if fix.Drop.Match(name) || fix.Replace.Match(name) {
			return fix, true
		}
	}
	return manifest.Fix{}, false
}

// isBarred reports whether a package must not come in as the provider of something else.
func (r *resolver) isBarred(name string) bool {
	dropped := slices.ContainsFunc(r.fixes, func(fix manifest.Fix) bool {
		return len(fix.Packages) == 0 && fix.Drop.Match(name)
	})
	return dropped && !slices.ContainsFunc(r.Roots, func(root Root) bool { return slices.Contains(root.Names, name) })
}

func alternatives(text string) (dependency repo.Dependency) {
	for name := range strings.SplitSeq(text, "|") {
		dependency = append(dependency, repo.Relation{Name: strings.TrimSpace(name)})
	}
	return dependency
}
