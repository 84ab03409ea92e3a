package main

import (
	"context"
	"fmt"
	"os"

	"rocmup/app"
	"rocmup/installers"
	"rocmup/manifest"
	"rocmup/store"
)

// store opens the writing side of the home.
func (a *cli) store() (*store.Store, error) {
	h, err := a.home()
	if err != nil {
		return nil, err
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("cannot find rocmup's own file: %w", err)
	}
	return store.Open(h, store.Options{Say: a.say, Shim: store.ShimBeside(executable)}), nil
}

// begin takes the home's lock and starts a change, which the caller must close.
func (a *cli) begin(ctx context.Context, description string) (*store.Change, error) {
	s, err := a.store()
	if err != nil {
		return nil, err
	}
	return s.Begin(ctx, description)
}

// session opens the home for the commands of the app package.
func (a *cli) session(network networkFlags) (session app.Session, err error) {
	session.Say = a.say
	session.Installer = func() (*installers.Installer, error) { return a.installer(network) }
	session.Manifest = func() (*manifest.Manifest, error) {
		_, known, err := a.settings()
		return known, err
	}
	if session.Installed, err = a.installed(); err == nil {
		session.Store, err = a.store()
	}
	return session, err
}
