package main

import (
	"context"

	"rocmup/app"
	"rocmup/installers"
	"rocmup/manifest"
	"rocmup/store"
)

// begin takes the home's lock and starts a change, which the caller must close.
func (a *cli) begin(ctx context.Context, description string) (*store.Change, error) {
	s, err := a.Store()
	if err != nil {
		return nil, err
	}
	return s.Begin(ctx, description)
}

// session opens the home for the commands of the app package.
func (a *cli) session(network networkFlags) (session app.Workflow, err error) {
	session.Say = a.Say
	session.Installer = func() (*installers.Installer, error) { return a.installer(network) }
	session.Manifest = func() (*manifest.Manifest, error) {
		_, known, err := a.Settings()
		return known, err
	}
	if session.Installed, err = a.Installed(); err == nil {
		session.Store, err = a.Store()
	}
	return session, err
}
