package main

import (
	"slices"
	"strings"

	"rocmup/installers"
	"rocmup/internal/plain"
	"rocmup/internal/toolchain"
)

type offerJSON struct {
	Version   string           `json:"version"`
	Source    toolchain.Source `json:"source"`
	Name      string           `json:"name"`
	Build     string           `json:"build"`
	Glibc     string           `json:"glibc"`
	Runs      bool             `json:"runs"`
	Signed    bool             `json:"signed"`
	Inferred  bool             `json:"inferred"`
	Installed bool             `json:"installed"`
	// Suits and Misses divide the machine's GPUs.
	Suits  []toolchain.Target `json:"suits"`
	Misses []toolchain.Target `json:"misses"`
}

func (a *app) offerAsJSON(offer installers.Offer, installed []string) offerJSON {
	build := offer.Build
	return offerJSON{
		Version: build.Release.Version.String(), Source: build.Source, Name: build.ToolchainName(), Build: build.Platform,
		Glibc: build.Glibc.Series(), Runs: offer.Runs, Signed: build.Signed, Inferred: build.Release.Inferred,
		Installed: a.sysroot == "" && slices.Contains(installed, build.ToolchainName()), Suits: list(offer.Suits), Misses: list(offer.Misses),
	}
}

func (a *app) listAvailable() error {
	_, state, err := a.state()
	if err != nil {
		return err
	}
	in, err := a.installer(networkFlags{offline: true})
	if err != nil {
		return err
	}
	defer in.Close()
	var offers []offerJSON
	rows := [][]string{{"VERSION", "SOURCE", "BUILD", "NOTES"}}
	for _, each := range in.Available() {
		offer := a.offerAsJSON(each, state.Names())
		offers = append(offers, offer)
		rows = append(rows, []string{offer.Version, string(offer.Source), offer.Build, offer.notes()})
	}
	if a.json {
		return a.printJSON(map[string][]offerJSON{"releases": list(offers)})
	}
	a.printTable(rows)
	return nil
}

func (o offerJSON) notes() string {
	var notes []string
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{o.Installed, "installed"},
		{len(o.Suits) > 0, "suits " + plain.Join(o.Suits)},
		{len(o.Misses) > 0, "not for " + plain.Join(o.Misses)},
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
