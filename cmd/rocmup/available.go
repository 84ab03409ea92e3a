package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"rocmup/installers"
	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/manifest"
	"rocmup/rocm"
)

type offerJSON struct {
	Version   string      `json:"version"`
	Source    rocm.Source `json:"source"`
	Name      string      `json:"name"`
	Build     string      `json:"build"`
	Glibc     string      `json:"glibc"`
	Runs      bool        `json:"runs"`
	Signed    bool        `json:"signed"`
	Inferred  bool        `json:"inferred"`
	Installed bool        `json:"installed"`
	// Suits and Misses divide the machine's GPUs.
	Suits  []rocm.Target `json:"suits"`
	Misses []rocm.Target `json:"misses"`
}

func (a *cli) offerAsJSON(offer installers.Offer, installed []string) offerJSON {
	build := offer.Build
	return offerJSON{
		Version: build.Release.Version.String(), Source: build.Source, Name: build.ToolchainName(), Build: build.Platform,
		Glibc: build.Glibc.Series(), Runs: offer.Runs, Signed: build.Signed, Inferred: build.Release.Inferred,
		Installed: a.Sysroot == "" && slices.Contains(installed, build.ToolchainName()), Suits: list(offer.Suits),
		Misses: list(offer.Misses),
	}
}

type availableJSON struct {
	// Recommended is left out if no release suits the machine.
	Recommended *recommendation `json:"recommended,omitempty"`
	Releases    []offerJSON     `json:"releases"`
}

type recommendation struct {
	Version rocm.Version `json:"version"`
	Reason  string       `json:"reason"`
}

func (a *cli) listAvailable(filter string, all bool) error {
	_, state, err := a.State()
	if err != nil {
		return err
	}
	_, known, settingsErr := a.Settings()
	machine, machineErr := a.Machine()
	if err := errors.Join(settingsErr, machineErr); err != nil {
		return err
	}
	offers, err := a.offers(known, filter, state.Names())
	if err != nil {
		return err
	}
	release, reason := known.Recommend(known.Host(machine), known.Hardware.Targets(machine.GPUs()))
	result, opening := availableJSON{Releases: list(offers)}, "Nothing is recommended: "+reason+"."
	if !release.Version.IsZero() {
		result.Recommended = &recommendation{release.Version, reason}
		opening = fmt.Sprintf("Recommended: ROCm %s, %s.\n\trun: rocmup install %[1]s", release.Version, reason)
	}
	if a.json {
		return a.printJSON(result)
	}
	// The advice goes to stderr, so that a pipe gets the table alone.
	a.Say("%s\n", opening)
	shown := offers
	if !all && filter == "" && isTerminal(a.stdout) {
		shown = shortlist(offers, release.Version)
	}
	rows := [][]string{{"VERSION", "SOURCE", "BUILD", "NOTES"}}
	for _, offer := range shown {
		rows = append(rows, []string{offer.Version, string(offer.Source), offer.Build, offer.notes()})
	}
	a.printTable(rows)
	if hidden := len(offers) - len(shown); hidden > 0 {
		a.Say("\n%d more are earlier patches, or do not suit this machine.\n"+
			"\tto list them, run: rocmup list --available --all", hidden)
	}
	return nil
}

// offers lists those that a version matches, or all.
func (a *cli) offers(known *manifest.Manifest, filter string, installed []string) (offers []offerJSON, err error) {
	var wanted rocm.Spec
	if filter != "" {
		if wanted, err = rocm.ParseSpec(filter); err != nil {
			return nil, usageError{err}
		}
		matches, err := known.Matching(wanted)
		if err != nil {
			return nil, err
		}
		if wanted.String() == "latest" {
			wanted = rocm.Exactly(matches[0].Version)
		}
	}
	in, err := a.installer(networkFlags{offline: true})
	if err != nil {
		return nil, err
	}
	defer in.Close()
	for _, offer := range in.Available() {
		if wanted.Matches(offer.Build.Release.Version) {
			offers = append(offers, a.offerAsJSON(offer, installed))
		}
	}
	return offers, nil
}

// shortlist keeps what is installed or recommended, and each source's newest patch of each series that suits the
// machine. If nothing suits its GPUs, they are not held against a series.
func shortlist(offers []offerJSON, recommended rocm.Version) []offerJSON {
	anySuits := slices.ContainsFunc(offers, func(o offerJSON) bool { return o.Runs && len(o.Misses) == 0 })
	line := func(o offerJSON) string { return rocm.MustParseVersion(o.Version).Series() + string(o.Source) }
	newest := map[string]string{}
	for _, o := range offers {
		if o.Runs && !o.Inferred && (len(o.Misses) == 0 || !anySuits) {
			newest[line(o)] = o.Version
		}
	}
	return set.Filter(offers, func(o offerJSON) bool {
		return o.Installed || o.Version == recommended.String() || o.Version == newest[line(o)]
	})
}

func (o offerJSON) notes() string {
	var notes []string
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{o.Installed, "installed"},
		{len(o.Suits) > 0, "suits " + plain.Join(o.Suits)},
		{len(o.Misses) > 0, "does not support " + plain.Join(o.Misses)},
		{!o.Runs, "needs glibc " + o.Glibc},
		{!o.Signed, "unsigned"},
		{o.Inferred, "inferred"},
	} {
		if note.applies {
			notes = append(notes, note.text)
		}
	}
	return strings.Join(notes, "; ")
}
