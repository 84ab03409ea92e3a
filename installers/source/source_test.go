package source

import (
	"strings"
	"testing"

	"rocmup/internal/fetch"
	"rocmup/manifest"
)

// A name that passed for a token would be hidden in messages and plans, and would move in mirrors.
func TestNoURLOfTheManifestIsTakenForASecret(t *testing.T) {
	known, err := manifest.Load()
	if err != nil {
		t.Fatal(err)
	}
	var urls []string
	for _, release := range known.Releases {
		for _, build := range known.Builds(release) {
			for _, url := range build.URLs {
				urls = append(urls, strings.ReplaceAll(url, "{family}", "gfx94X-dcgpu"))
			}
		}
	}
	for _, set := range known.Wheels {
		urls = append(urls, set.Index)
	}
	for _, url := range urls {
		if shown := fetch.Redact(url); shown != url {
			t.Errorf("%s is shown as %s", url, shown)
		}
	}
	if len(urls) < 100 {
		t.Errorf("found only %d URLs", len(urls))
	}
}
