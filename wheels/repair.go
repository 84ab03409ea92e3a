package wheels

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/machine/python"
)

// parts holds patterns for the names of the packages that make up each framework, and sdkParts those of ROCm itself.
var (
	parts = map[python.Framework][]string{
		python.PyTorch: {"torch", "torchvision", "torchaudio", "amd-torch*-device-*", "triton", "*triton-rocm"},
		python.JAX:     {"jax", "jaxlib", "jax-rocm*"},
	}
	sdkParts = []string{"rocm", "rocm-sdk-*"}
)

// own lists the packages in the environment's own directory, without those that it sees of the system's.
func (d Destination) own() python.Packages {
	return set.Filter(d.read().Packages(), func(p python.Package) bool { return strings.HasPrefix(p.Info, d.Dir+"/") })
}

// journal is a file that exists while an install is unfinished. It lists the directory of packages as it was before.
type journal struct {
	path    string
	earlier []string
}

// openJournal keeps the journal of an unfinished install, so that what that install left can be told from the rest.
func (in Installation) openJournal() (journal, error) {
	j := journal{path: in.ownFile("unfinished")}
	text, err := os.ReadFile(j.path)
	if errors.Is(err, os.ErrNotExist) {
		text = []byte(strings.Join(in.read().Find("*"), "\n"))
		err = replaceFile(j.path, string(text))
	}
	j.earlier = strings.Split(string(text), "\n")
	return j, err
}

func (j journal) isNew(path string) bool { return !slices.Contains(j.earlier, path) }
func (j journal) close() error           { return os.Remove(j.path) }

// removeDamaged takes out the packages that lack files. pip and uv would both take them for installed.
func (in Installation) removeDamaged(ctx context.Context, j journal) (err error) {
	// These are what pip had put aside when it was stopped.
	for _, path := range set.Filter(in.read().Find("~*"), j.isNew) {
		err = errors.Join(err, os.RemoveAll(path))
	}
	all := in.own()
	mine := all.Matching(parts[in.Plan.Framework]...)
	if isSplit(in.Plan.Set) {
		mine = append(mine, all.Matching(sdkParts...)...)
	}
	var damaged python.Packages
	for _, p := range all {
		if !slices.Contains(mine, p) && !j.isNew(p.Info) {
			continue
		}
		switch recorded, whole := in.checkRecord(p, j.isNew(p.Info)); {
		case !recorded: // Neither tool can uninstall it, but both write over its files.
			err = errors.Join(err, os.RemoveAll(p.Info))
		case !whole:
			damaged = append(damaged, p)
		}
	}
	if err != nil || len(damaged) == 0 {
		return err
	}
	return in.uninstall(ctx, damaged)
}

// checkRecord compares a package with its list of files. Sizes count only if nobody has had reason to edit them.
func (in Installation) checkRecord(p python.Package, compareSizes bool) (recorded, whole bool) {
	text, err := os.ReadFile(filepath.Join(p.Info, "RECORD"))
	if err != nil || !in.Machine.Exists(filepath.Join(p.Info, "METADATA")) {
		return false, false
	}
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil || len(rows) == 0 || len(rows[0]) < 3 {
		return false, false
	}
	for _, row := range rows {
		if removed, _ := filepath.Match(bundledRuntime, row[0]); removed && in.Machine.IsWSL() ||
			strings.HasSuffix(row[0], ".pyc") {
			continue
		}
		info, err := os.Stat(filepath.Join(filepath.Dir(p.Info), row[0]))
		if size, _ := strconv.ParseInt(row[2], 10, 64); err != nil || compareSizes && info.Size() < size {
			return true, false
		}
	}
	return true, true
}

// strays lists what an earlier build has left, and would get in this one's way.
func (in Installation) strays() (strays python.Packages) {
	all, s := in.own(), in.Plan.Set
	keepOnly := func(candidates python.Packages, belongs func(python.Package) bool) {
		strays = append(strays, set.Filter(candidates, func(p python.Package) bool { return !belongs(p) })...)
	}
	if isSplit(s) {
		keepOnly(all.Matching(sdkParts...), func(p python.Package) bool { return p.Version == s.ROCm.String() })
	}
	if in.Plan.Framework == python.JAX {
		keepOnly(all.Matching("jax-rocm*"), func(p python.Package) bool { return p.Release() == s.ROCm })
		return strays
	}
	keepOnly(all.Tritons(), func(p python.Package) bool { return s.Triton == "" || p.Name == s.Triton })
	for _, name := range []string{"torch", "torchvision"} {
		owner, _ := all.Named(name)
		keepOnly(all.Matching("amd-"+name+"-device-*"), func(p python.Package) bool { return p.Version == owner.Version })
	}
	return strays
}

// describeChange says how the environment differs from what it was, or nothing.
func (in Installation) describeChange(before python.Packages) string {
	now := in.read().Packages()
	var changes []string
	if added := set.Without(now.Strings(), before.Strings()); len(added) > 0 {
		changes = append(changes, "has gained "+plain.Join(added))
	}
	if lost := set.Without(before.Strings(), now.Strings()); len(lost) > 0 {
		changes = append(changes, "has lost "+plain.Join(lost))
	}
	if len(changes) == 0 {
		return ""
	}
	return fmt.Sprintf("the environment in %s is partly changed: it %s", in.Dir, strings.Join(changes, ", and "))
}
