// Package listing reads what a server says that it has, from an index or from a directory's page, and keeps that in
// the cache. A page is not signed: it only gives names, and each file is verified as ever when it is fetched.
package listing

import (
	"encoding/json"

	"rocmup/internal/fetch"
	"rocmup/manifest"
)

// keptAs has the number of the format, so that versions of rocmup can share a cache.
const keptAs = "listing 1 "

// Keep puts what a listing said into the cache.
func Keep(client *fetch.Client, l manifest.Listing, survey manifest.Survey) error {
	data, err := json.Marshal(survey)
	if err != nil {
		return err
	}
	return client.Remember(keptAs+l.String(), data)
}

// Recall teaches a manifest what the cache has. A damaged record counts as none.
func Recall(client *fetch.Client, known *manifest.Manifest) {
	surveys := map[string]manifest.Survey{}
	for _, l := range known.Listings {
		var survey manifest.Survey
		if data, found := client.Recall(keptAs + l.String()); found && json.Unmarshal(data, &survey) == nil {
			surveys[l.String()] = survey
		}
	}
	if len(surveys) > 0 {
		known.Learn(surveys)
	}
}
