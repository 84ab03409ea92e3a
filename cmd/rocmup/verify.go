package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"rocmup/app"
	"rocmup/home"
	"rocmup/internal/fault"
	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/rocm"
	"rocmup/store"
)

func init() { register(verifyCommand) }

type verifyFlags struct {
	repair  bool
	network networkFlags
}

func verifyCommand(a *cli) *cobra.Command {
	var flags verifyFlags
	command := &cobra.Command{
		Use:     "verify [VERSION]",
		GroupID: groupUpkeep,
		Short:   "Check installed files, and repair them",
		Long: `Compare every file of a toolchain, or of all, with what was installed. It
finds changed, missing and extra files, libraries that the host has lost or gained,
broken shims, and files that other users of the home cannot read. A toolchain
that shares a damaged file is checked too. The exit status is 1 if anything is wrong.

--repair builds the toolchain anew from its intact files and its packages,
which come from the cache if they are still there. A linked directory is never
written to. It also brings a toolchain of an earlier rocmup up to date, and
rebuilds the home's state if that is lost.`,
		Example: `  rocmup verify
  rocmup verify 6.4 --repair`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeToolchain,
		RunE: func(command *cobra.Command, args []string) error {
			if flags.repair {
				if err := a.recoverState(command.Context()); err != nil {
					return err
				}
			}
			session, err := a.session(flags.network)
			if err != nil {
				return err
			}
			toolchains := session.State.Toolchains
			if len(args) == 1 {
				t, err := session.State.Find(args[0])
				if err != nil {
					return err
				}
				toolchains = []rocm.Toolchain{t}
			}
			return a.verify(command.Context(), session, toolchains, flags.repair)
		},
	}
	command.Flags().BoolVar(&flags.repair, "repair", false, "restore what is wrong")
	flags.network.add(command)
	a.jsonFlag(command)
	return command
}

// verified is a toolchain's condition as it was found, and whether it is intact now.
type verified struct {
	Name          string   `json:"name"`
	OK            bool     `json:"ok"`
	Repaired      bool     `json:"repaired"`
	Changed       []string `json:"changed"`
	Missing       []string `json:"missing"`
	Extra         []string `json:"extra"`
	LostLibraries []string `json:"lost_host_libraries"`
	Shadowing     []string `json:"shadowing_host_libraries"`
	Outdated      bool     `json:"outdated"`
	Fault         string   `json:"fault,omitempty"`
}

type verifyReport struct {
	OK         bool       `json:"ok"`
	Toolchains []verified `json:"toolchains"`
	// BrokenLinks are relative to the home.
	BrokenLinks []string `json:"broken_links"`
	// Closed are the paths, relative to the home, that its other users cannot read.
	Closed []string `json:"closed_to_others"`
}

func (a *cli) recoverState(ctx context.Context) error {
	s, err := a.Store()
	if err != nil || !s.NeedsRecovery() {
		return err
	}
	recovery, err := s.Recover(ctx)
	if err != nil {
		return err
	}
	a.Say("Rebuilt the home's state, as generation %d. %s", recovery.State.Generation, defaultText(recovery.State))
	if len(recovery.FromTrees) > 0 {
		a.Say("No history was left of %s, only the files. Linked directories and \"rocmup set\" variables may be lost.\n"+
			"\tto see what is there, run: rocmup list", plain.Join(recovery.FromTrees))
	}
	for _, name := range recovery.Unknown {
		a.Say("warning: the files of %s do not say what they hold, so it is not installed\n\trun: rocmup install %[1]s", name)
	}
	return nil
}

// verifyHome checks what belongs to no one toolchain.
func (a *cli) verifyHome(ctx context.Context, session app.Workflow, report *verifyReport, repair bool) error {
	broken, err := session.Store.BrokenLinks()
	if err != nil {
		return err
	}
	report.BrokenLinks, report.Closed = list(broken), list(session.Store.ClosedPaths(session.State))
	if len(broken) > 0 && !a.json {
		a.print("rocmup's own links and shims: damaged")
		a.printPaths("broken", broken)
	}
	if len(report.Closed) > 0 && !a.json {
		a.print("other users can read the home, but not all that is in it")
		a.printPaths("closed", report.Closed)
	}
	switch {
	case repair:
		err = session.Store.Mend(ctx)
	case len(broken) > 0:
		err = fault.Errorf("some of rocmup's own links and shims are broken").Next("run: rocmup verify --repair")
	case len(report.Closed) > 0:
		err = fault.Errorf("other users cannot read some of the home's files").
			Next("run: rocmup verify --repair").
			Next("or, to keep the home to yourself: chmod 700 %s", session.Home.Dir)
	}
	if len(session.State.Toolchains) > 0 {
		err = errors.Join(err, session.Home.CheckExecutable())
	}
	return err
}

func (a *cli) verify(ctx context.Context, session app.Workflow, toolchains []rocm.Toolchain, repair bool) error {
	report := verifyReport{Toolchains: []verified{}}
	failures := []error{a.verifyHome(ctx, session, &report, repair)}
	if len(toolchains) == 0 {
		a.Say("No toolchain is installed, so there is none to verify.")
	}
	for i := 0; i < len(toolchains); i++ {
		t := toolchains[i]
		a.Say("verifying %s", t.Name)
		found, err := session.Store.Verify(ctx, t)
		if err != nil {
			return err
		}
		unchecked := set.Filter(session.State.Toolchains, func(other rocm.Toolchain) bool {
			return !home.State{Toolchains: toolchains}.Has(other.Name)
		})
		for _, other := range session.Store.SharingDamage(found, unchecked) {
			a.Say("%s shares a changed file with %s, so it is checked too", other.Name, t.Name)
			toolchains = append(toolchains, other)
		}
		if !a.json {
			a.printCondition(found)
		}
		if err = session.EnsureIntact(ctx, found, repair); err == nil && !found.IsIntact() && !a.json {
			a.print("%s: repaired", t.Name)
		}
		failures = append(failures, err)
		report.Toolchains = append(report.Toolchains, verified{
			Name: t.Name, OK: err == nil, Repaired: err == nil && !found.IsIntact(), Fault: found.Fault,
			Changed: list(found.Changed), Missing: list(found.Missing), Extra: list(found.Extra),
			LostLibraries: list(found.LostLibraries),
			Shadowing:     list(found.ShadowingLibraries), Outdated: found.Outdated,
		})
	}
	report.OK = errors.Join(failures...) == nil
	if a.json {
		failures = append(failures, a.printJSON(report))
	}
	return errors.Join(failures...)
}

func (a *cli) printCondition(c store.Condition) {
	switch {
	case c.IsIntact() && c.Toolchain.LinkedDir != "":
		a.print("%s: ok (linked, so only its commands were looked for)", c.Toolchain.Name)
	case c.IsIntact():
		a.print("%s: ok", c.Toolchain.Name)
	case c.Fault != "":
		a.print("%s: damaged: %s", c.Toolchain.Name, c.Fault)
	default:
		a.print("%s: damaged", c.Toolchain.Name)
	}
	a.printPaths("changed", c.Changed)
	a.printPaths("missing", c.Missing)
	a.printPaths("extra", c.Extra)
	a.printPaths("gone from the host", c.LostLibraries)
	a.printPaths("hides the host's", c.ShadowingLibraries)
}

// shownPaths keeps a deleted directory from filling the screen.
const shownPaths = 20

func (a *cli) printPaths(label string, paths []string) {
	for _, path := range paths[:min(shownPaths, len(paths))] {
		a.print("  %s: %s", label, strings.ReplaceAll(path, "\n", `\n`))
	}
	if more := len(paths) - shownPaths; more > 0 {
		a.print("  %s: and %d more, which --json lists", label, more)
	}
}
