package wheels

import (
	"context"
	"fmt"
	"html"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"rocmup/home/config"
	"rocmup/internal/fetch"
	"rocmup/machine/python"
	"rocmup/manifest"
	"rocmup/rocm"
)

const pypi = "https://pypi.org/simple/"

// Indexes reaches the indexes of wheels through the user's mirrors.
type Indexes struct{ client *fetch.Client }

// OpenIndexes uses no network. The caller closes the result.
func OpenIndexes(settings config.Config, cache string) Indexes {
	return Indexes{fetch.New(fetch.Options{Cache: cache, Mirrors: settings.Mirrors, Timeouts: settings.Timeouts})}
}

// Close releases the connections.
func (x Indexes) Close() { x.client.Close() }

// Step is one run of uv or pip.
type Step struct {
	// Index may hold a password. It is empty for the index that the tool is set up to use.
	Index        string
	Requirements []string
}

// Steps keeps the two indexes of a plan apart, since pip and uv each merge indexes in a way that lets PyPI's builds win.
func (x Indexes) Steps(p Plan) []Step {
	steps := []Step{{x.client.Rewrite(p.Set.Index), p.Requirements()}}
	if len(p.Set.FromPyPI) > 0 {
		steps = append(steps, Step{x.PyPI(), p.Set.FromPyPI})
	}
	return steps
}

// PyPI is the user's mirror of it, or nothing.
func (x Indexes) PyPI() string {
	if mirror := x.client.Rewrite(pypi); mirror != pypi {
		return mirror
	}
	return ""
}

// SetCheck says how a set of wheels in the manifest compares with its index.
type SetCheck struct {
	Framework string       `json:"framework"`
	ROCm      rocm.Version `json:"rocm"`
	Index     string       `json:"index"`
	Python    rocm.Spec    `json:"python"`
	// Problems is empty if the index has every pinned wheel, for each Python and each GPU that the manifest names.
	Problems []string `json:"problems"`
}

// Check compares the sets of some releases, or all sets, with the pages of their indexes. It fetches no wheel.
func (x Indexes) Check(ctx context.Context, known *manifest.Manifest, releases []rocm.Spec) ([]SetCheck, error) {
	checks, pages := []SetCheck{}, map[string]page{}
	for _, s := range known.Wheels {
		if len(releases) > 0 && !slices.ContainsFunc(releases, func(wanted rocm.Spec) bool {
			return wanted.Matches(s.ROCm)
		}) {
			continue
		}
		check := SetCheck{s.Framework, s.ROCm, s.Index, s.Python, []string{}}
		for _, wanted := range pinnedFiles(s) {
			address := fetch.Join(wanted.index, wanted.name) + "/"
			if _, fetched := pages[address]; !fetched {
				pages[address] = x.readPage(ctx, address)
			}
			if problem := pages[address].lacks(wanted.requirement, pythonsOf(s)); problem != "" {
				check.Problems = append(check.Problems, problem)
			}
			if err := pages[address].err; err != nil && !fetch.IsAbsent(err) {
				break // The server would fail in the same way for the others.
			}
		}
		checks = append(checks, check)
	}
	return checks, ctx.Err()
}

type pinnedFile struct {
	requirement
	index string
}

// pinnedFiles lists a set's exact requirements, and the wheels that their extras stand for.
func pinnedFiles(s manifest.WheelSet) (files []pinnedFile) {
	for i, text := range slices.Concat(s.Requirements, s.FromPyPI) {
		wanted, index := parseRequirement(text), s.Index
		if i >= len(s.Requirements) {
			index = pypi
		}
		if wanted.version != "" {
			files = append(files, pinnedFile{wanted, index})
		}
		for _, target := range s.Targets {
			if strings.Contains(text, devicesMark) {
				files = append(files,
					pinnedFile{requirement{name: deviceWheel(wanted.name, target), version: wanted.version}, index})
			}
		}
	}
	return files
}

func deviceWheel(owner string, target rocm.Target) string {
	if owner == "rocm" {
		return "rocm-sdk-device-" + string(target)
	}
	return "amd-" + owner + "-device-" + string(target)
}

// page is an index's list of the files of one package.
type page struct {
	files []string
	err   error
}

var link = regexp.MustCompile(`(?i)href\s*=\s*["']([^"'#]+)`)

func (x Indexes) readPage(ctx context.Context, address string) (p page) {
	text, err := x.client.Document(ctx, address, nil)
	for _, match := range link.FindAllSubmatch(text, -1) {
		if file, err := url.PathUnescape(html.UnescapeString(string(match[1]))); err == nil {
			p.files = append(p.files, path.Base(file))
		}
	}
	p.err = err
	return p
}

// lacks says what the page lacks of a requirement, or nothing.
func (p page) lacks(wanted requirement, pythons []rocm.Version) string {
	if p.err != nil {
		summary, _, _ := strings.Cut(p.err.Error(), "\n")
		return wanted.name + ": " + summary
	}
	var tags []string
	for _, file := range p.files {
		name, rest, _ := strings.Cut(file, "-"+wanted.version)
		isWheel := strings.HasPrefix(rest, "-") && (strings.HasSuffix(rest, "-any.whl") ||
			strings.Contains(rest, "linux") && strings.Contains(rest, "x86_64"))
		if python.Normalize(name) == wanted.name && (isWheel || rest == ".tar.gz") {
			tags = append(tags, rest)
		}
	}
	if len(tags) == 0 {
		return fmt.Sprintf("%s %s is not in the index", wanted.name, wanted.version)
	}
	var missing []string
	for _, interpreter := range pythons {
		fits := func(tag string) bool {
			return !strings.Contains(tag, "-cp") || strings.Contains(tag, "-abi3-") ||
				strings.Contains(tag, fmt.Sprintf("-cp3%d-", interpreter.Minor))
		}
		if !slices.ContainsFunc(tags, fits) {
			missing = append(missing, interpreter.Series())
		}
	}
	if len(missing) > 0 {
		return fmt.Sprintf("%s %s has no wheel for Python %s", wanted.name, wanted.version, strings.Join(missing, ", "))
	}
	return ""
}

// requirement is a line such as torch[device-gfx1201]==2.14.0 or numpy<2.
type requirement struct {
	name string
	// bound is ==2.14.0 or <2, and version is empty unless the bound is exact.
	bound, version string
}

func parseRequirement(text string) requirement {
	r := requirement{name: python.Normalize(text[:strings.IndexAny(text, "[=<")]), bound: text[strings.IndexAny(text, "=<"):]}
	if exact, found := strings.CutPrefix(r.bound, "=="); found {
		r.version = exact
	}
	return r
}
