package installers

import (
	"context"

	"rocmup/home"
	"rocmup/installers/choose"
	"rocmup/internal/fetch"
	"rocmup/manifest"
	"rocmup/rocm"
)

// Request is what a user asks to have.
type Request struct {
	// Version is a version, a constraint or a toolchain's name. Without one it is the newest release that suits the machine.
	Version string
	// From is a source, or one platform of a source.
	From      string
	Selection rocm.Selection
}

// Outcome is what an install came to.
type Outcome struct {
	Toolchain rocm.Toolchain
	// Changed is false if the toolchain was there already, with all that was asked for.
	Changed bool
	// Default is the name of the home's default afterwards.
	Default string
}

// defaultRule says whether the first toolchain of a home becomes its default.
type defaultRule bool

const firstIsDefault, keepDefault defaultRule = true, false

// Install makes a toolchain, or adds to one that is there. The first one becomes the default.
func (in *Installer) Install(ctx context.Context, request Request) (Outcome, error) {
	return in.install(ctx, request, firstIsDefault)
}

// Validate returns the error that Install would give for a request before it asks any server.
func (in *Installer) Validate(request Request) error {
	_, err := in.chooser.Goal(choose.Request(request))
	return err
}

func (in *Installer) install(ctx context.Context, request Request, rule defaultRule) (Outcome, error) {
	state, _ := in.options.Home.Load() // The change reports what is wrong with the home.
	goal, err := in.choose(ctx, state, request)
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := in.ensure(ctx, "install", goal, rule)
	if instead, found := in.fallback(request, goal.Build, err); found {
		return in.install(ctx, instead, rule)
	}
	return outcome, err
}

// fallback asks for the distro's build, if no version was named and AMD's server is out of reach.
func (in *Installer) fallback(request Request, failed manifest.Build, failure error) (Request, bool) {
	if request.Version != "" || request.From != "" || failed.Source == rocm.Distro || !fetch.IsUnavailable(failure) {
		return request, false
	}
	request.From = string(rocm.Distro)
	instead, err := in.chooser.Goal(choose.Request(request))
	if err == nil {
		in.say("AMD's server cannot be reached, so this takes %s.\n\tfor AMD's later, run: rocmup install %s",
			choose.Describe(instead.Build), failed.Release.Version.Series())
	}
	return request, err == nil
}

// ensure makes the home meet a goal. It merges under the lock, since another process may have done the work meanwhile.
func (in *Installer) ensure(ctx context.Context, verb string, goal choose.Goal, rule defaultRule) (Outcome, error) {
	// Those who cannot take the lock may still ask for what is there.
	if outcome, installed := in.installed(goal); installed && in.options.Home.IsReadOnly() {
		return outcome, nil
	}
	name := goal.Build.ToolchainName()
	change, err := in.begin(ctx, verb+" "+name)
	if err != nil {
		return Outcome{}, err
	}
	defer change.Close()
	goal, met, err := in.merge(change.State(), goal)
	if err != nil {
		return Outcome{}, err
	}
	if met {
		return commit(change, name, false)
	}
	in.warnOfHardware(goal.Build)
	plan, err := in.resolve(ctx, goal)
	if err != nil {
		return Outcome{}, err
	}
	if rule == firstIsDefault && len(change.State().Toolchains) == 0 {
		change.SetDefault(name)
	}
	if err := in.stage(ctx, change, plan); err != nil {
		return Outcome{}, err
	}
	return commit(change, name, true)
}

// installed reports, without the lock, whether the home meets a goal already. Errors are left to the change that follows.
func (in *Installer) installed(goal choose.Goal) (Outcome, bool) {
	state, _ := in.options.Home.Load()
	_, met, _ := in.merge(state, goal)
	return outcomeOf(state, goal.Build.ToolchainName(), false), met
}

func outcomeOf(state home.State, name string, changed bool) Outcome {
	installed, _ := state.Named(name)
	return Outcome{Toolchain: installed, Changed: changed, Default: state.Default}
}

// receiptOf is empty for a linked toolchain, and for one whose receipt is damaged.
func (in *Installer) receiptOf(t rocm.Toolchain) rocm.Receipt {
	receipt, _ := rocm.ReadReceipt(in.options.Home.Tree(t.Tree))
	return receipt
}
