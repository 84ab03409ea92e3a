package main

import (
	"strings"

	"github.com/spf13/cobra"

	"rocmup/app"
	"rocmup/installers/choose"
	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/rocm"
)

func (a *cli) listAvailable(filter string, all bool) (err error) {
	var wanted rocm.Spec
	if filter != "" {
		if wanted, err = rocm.ParseSpec(filter); err != nil {
			return app.Usage("%w", err)
		}
	}
	available, err := a.Available(wanted)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(available)
	}
	defer a.SayAge(available.Knowledge)
	if wanted.IsNightly() {
		a.printNightlies(available)
		return nil
	}
	// The advice goes to stderr, so that a pipe gets the table alone.
	if best := available.Recommended; best != nil {
		a.Say("Recommended: ROCm %s, %s.\n\trun: rocmup install %[1]s\n", best.Version, best.Reason)
	} else {
		a.Say("Nothing is recommended: %s.\n", available.WhyNone)
	}
	shown := available.Releases
	if !all && filter == "" && isTerminal(a.stdout) {
		shown = available.Shortlist()
	}
	rows := [][]string{{"VERSION", "SOURCE", "BUILD", "NOTES"}}
	for _, offer := range shown {
		rows = append(rows, []string{offer.Version.String(), string(offer.Source), offer.Build, offerNotes(offer)})
	}
	a.printTable(rows)
	if hidden := len(available.Releases) - len(shown); hidden > 0 {
		a.Say("\n%d more are earlier patches, or do not suit this machine.\n"+
			"\tto list them, run: rocmup list --available --all", hidden)
	}
	return nil
}

// printNightlies has only the day of those whose own index has not been read.
func (a *cli) printNightlies(available app.Availability) {
	rows := [][]string{{"VERSION", "SOURCE", "BUILD", "NOTES"}}
	for _, name := range available.Nightlies {
		offers := set.Filter(available.Releases, func(o app.Offer) bool { return o.Version.Name() == name })
		if len(offers) == 0 {
			rows = append(rows, []string{name, "", "", ""})
		}
		for _, offer := range offers {
			rows = append(rows, []string{name, string(offer.Source), offer.Build,
				offer.Version.String() + "; " + offerNotes(offer)})
		}
	}
	if len(rows) == 1 {
		a.Say("No such nightly is known.")
		return
	}
	a.printTable(rows)
}

func refreshFlag(command *cobra.Command) {
	command.Flags().Bool("refresh", false, "first ask the servers which releases and nightlies they have")
}

// refreshIfAsked also reads the index of the nightly that version names, if it names one.
func (a *cli) refreshIfAsked(command *cobra.Command, version, from string) error {
	if asked, _ := command.Flags().GetBool("refresh"); !asked {
		return nil
	}
	return a.Refresh(command.Context(), choose.Request{Version: version, From: from})
}

func offerNotes(o app.Offer) string {
	var notes []string
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{o.Installed, "installed"},
		{len(o.Suits) > 0, "suits " + plain.Join(o.Suits)},
		{len(o.Misses) > 0, "does not support " + plain.Join(o.Misses)},
		{len(o.Unknown) > 0, "support for " + plain.Join(o.Unknown) + " is unknown"},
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
