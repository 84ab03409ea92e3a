package main

import (
	"context"
	"fmt"
	"os"

	"rocmup/internal/store"
)

// store opens the writing side of the home.
func (a *app) store() (*store.Store, error) {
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
func (a *app) begin(ctx context.Context, description string) (*store.Change, error) {
	s, err := a.store()
	if err != nil {
		return nil, err
	}
	return s.Begin(ctx, description)
}
