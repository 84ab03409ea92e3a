package app

import (
	"context"
	"time"

	"github.com/dustin/go-humanize"

	"rocmup/home"
	"rocmup/installers/choose"
	"rocmup/manifest"
	"rocmup/rocm"
)

// Refresh asks the servers what they have, and keeps the answers. It only warns of one that cannot tell. If the request
// is for a nightly, it also reads that build's index.
func (s *Session) Refresh(ctx context.Context, request choose.Request) error {
	in, err := s.downloader()
	if err != nil {
		return err
	}
	defer in.Close()
	if err := in.Renew(ctx); err != nil {
		return err
	}
	if spec, _, err := in.Chooser.Parse(request); err == nil && spec.IsNightly() {
		if _, err = in.Discover(ctx, home.State{}, request); err != nil && ctx.Err() == nil {
			if _, absent := s.Find(request.Version); absent != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// Knowledge says how old the servers' part of a report is.
type Knowledge struct {
	// Asked is absent if the server has never been asked.
	Asked time.Time `json:"asked,omitzero"`
	// isListed is false for releases of which no server can tell anything new.
	isListed bool
}

func knowledgeOf(known *manifest.Manifest, spec rocm.Spec) (k Knowledge) {
	k.Asked, k.isListed = known.Asked(spec)
	return k
}

// SayAge ends a report that has asked no server.
func (s *Session) SayAge(k Knowledge) {
	const next = "\n\tto ask it now, add --refresh"
	switch {
	case !k.isListed:
	case k.Asked.IsZero():
		s.Say("The server has not been asked yet, and may have newer releases." + next)
	case time.Since(k.Asked) < time.Minute:
		s.Say("The server was asked just now.")
	default:
		s.Say("The server was last asked %s."+next, humanize.Time(k.Asked))
	}
}

// SayAgeOfListings is SayAge for a report that has no need of the server, but uses what it has said.
func (s *Session) SayAgeOfListings() {
	_, known, err := s.Settings()
	if err != nil {
		return // The report has failed for it.
	}
	if k := knowledgeOf(known, rocm.Spec{}); !k.Asked.IsZero() {
		s.SayAge(k)
	}
}
