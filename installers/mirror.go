package installers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"rocmup/internal/fetch"
	"rocmup/internal/format"
	"rocmup/internal/home"
	"rocmup/internal/host"
)

const (
	// A mirror is laid out by host. Its index has one of its own, from the names that can never exist.
	mirrorIndexHost = "rocmup.invalid"
	mirrorIndexName = "sources.json"
	mirrorFormat    = 1
)

// mirrorIndex tells a machine with other apt sources, or none, where the distro's
// packages are. It is not signed, so it has no say in which keys are trusted.
type mirrorIndex struct {
	Format int              `json:"format"`
	Apt    []host.AptSource `json:"apt"`
}

func parseMirrorIndex(data []byte) (index mirrorIndex, err error) {
	damage := json.Unmarshal(data, &index)
	if err := format.Check(index.Format, mirrorFormat); err != nil {
		return index, fmt.Errorf("cannot read the mirror: %w", err)
	}
	if damage != nil {
		return index, fmt.Errorf("the mirror's %s is damaged: %w\n\tdelete it, and write the mirror anew with: rocmup mirror", mirrorIndexName, damage)
	}
	return index, nil
}

// Mirror writes into dir all that installing the requests needs, as its origin
// serves it. What dir holds already stays.
func (in *Installer) Mirror(ctx context.Context, dir string, requests []Request) (plans []*Plan, _ error) {
	indexPath := filepath.Join(dir, mirrorIndexHost, mirrorIndexName)
	index := mirrorIndex{Format: mirrorFormat, Apt: []host.AptSource{}}
	data, err := os.ReadFile(indexPath)
	if err == nil {
		index, err = parseMirrorIndex(data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot add to the mirror of %s: %w", indexPath, err)
	}
	for _, request := range requests {
		plan, err := in.planIn(ctx, home.State{}, request)
		if err != nil {
			return nil, err
		}
		if err := in.download(ctx, plan); err != nil {
			return nil, in.explain(plan.Build, err)
		}
		plans = append(plans, plan)
	}
	if err := in.client.Export(ctx, dir); err != nil {
		return nil, err
	}
	for _, opened := range in.hostSources {
		for _, source := range opened.apt {
			source.URI = fetch.Redact(source.URI)
			index.Apt = append(slices.DeleteFunc(index.Apt, func(s host.AptSource) bool { return compareSources(s, source) == 0 }), source)
		}
	}
	slices.SortFunc(index.Apt, compareSources)
	if data, err = json.MarshalIndent(index, "", "  "); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(indexPath), 0o755); err != nil {
		return nil, err
	}
	return plans, renameio.WriteFile(indexPath, append(data, '\n'), 0o644)
}

func compareSources(a, b host.AptSource) int {
	key := func(s host.AptSource) string { return s.URI + " " + s.Suite + " " + strings.Join(s.Components, " ") }
	return strings.Compare(key(a), key(b))
}

// download fetches a plan's files and opens each, which checks an rpm's own
// signature and so brings its key into the mirror.
func (in *Installer) download(ctx context.Context, plan *Plan) error {
	in.say("Mirroring %s", in.Summary(plan))
	return in.client.GetAll(ctx, filesOf(plan.all()), func(i int, path string) error {
		if err := plan.items[i].vouch(path); err != nil {
			return fmt.Errorf("cannot open %s: %w", plan.items[i].Name, err)
		}
		return nil
	})
}

// mirrorSources lists the mirror's apt sources, each with the trust that the host
// gives to the same source, or else to its distro.
func (in *Installer) mirrorSources(ctx context.Context) ([]host.AptSource, error) {
	var index mirrorIndex
	_, err := in.client.Document(ctx, "https://"+mirrorIndexHost+"/"+mirrorIndexName, func(data []byte) (err error) {
		index, err = parseMirrorIndex(data)
		return err
	})
	if errors.Is(err, fetch.ErrNotFound) {
		return nil, fmt.Errorf("%q is no mirror: it has no %s/%s\n\tcheck what --mirror names, or write one with: rocmup mirror", fetch.Redact(in.options.Mirror), mirrorIndexHost, mirrorIndexName)
	}
	if err != nil {
		return nil, err
	}
	own := in.options.Machine.AptSources()
	for i, source := range index.Apt {
		same := slices.DeleteFunc(slices.Clone(own), func(s host.AptSource) bool { return fetch.Redact(s.URI) != source.URI })
		if len(same) > 0 {
			source.SignedBy, source.Trusted, source.IgnoreDate = same[0].SignedBy, same[0].Trusted, same[0].IgnoreDate
		} else {
			source.SignedBy = in.options.Machine.AptDistroKeyrings()
		}
		index.Apt[i] = in.options.Machine.AptSettings().Apply(source)
	}
	return index.Apt, nil
}
