package doctor

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"sync"

	"github.com/BurntSushi/toml"

	"rocmup/doctor/logscan"
	"rocmup/rocm"
)

var (
	//go:embed symptoms.toml
	symptomsTOML string
	//go:embed causes.toml
	causesTOML string
	//go:embed applications.toml
	applicationsTOML string
)

// catalogue is symptoms.toml, causes.toml and applications.toml, which explain the fields.
type catalogue struct {
	Causes       map[string]cause   `toml:"cause"`
	Symptoms     []symptom          `toml:"symptom"`
	Applications []applicationSpec  `toml:"application"`
	Repositories []neededRepository `toml:"repository"`
}

type cause struct {
	ID          ID     `toml:"id"`
	Summary     string `toml:"summary"`
	Fix         string `toml:"fix"`
	ConfirmedBy string `toml:"confirmed_by"`
	RuledOutBy  string `toml:"ruled_out_by"`
}

type symptom struct {
	Pattern     string         `toml:"pattern"`
	Causes      []string       `toml:"causes"`
	Needs       rocm.Component `toml:"needs"`
	Application string         `toml:"application"`
	Loads       bool           `toml:"loads"`
	Path        bool           `toml:"path"`
	Command     bool           `toml:"command"`
	Source      bool           `toml:"source"`
	Unmet       bool           `toml:"unmet"`
	Variable    bool           `toml:"variable"`
}

var loadCatalogue = sync.OnceValue(func() (c catalogue) {
	for _, text := range []string{symptomsTOML, causesTOML, applicationsTOML} {
		// The files are part of the program, and a test reads them.
		if meta, err := toml.Decode(text, &c); err != nil || len(meta.Undecoded()) > 0 {
			panic(fmt.Sprint(err, meta.Undecoded()))
		}
	}
	return c
})

var symptomScanner = sync.OnceValue(func() *logscan.Scanner {
	scanner, err := logscan.New(mapped(loadCatalogue().Symptoms, func(s symptom) string { return s.Pattern }))
	if err != nil {
		panic(err)
	}
	return scanner
})

// sighting is a symptom in a text.
type sighting struct {
	symptom
	// quoted is the text that matched, and subject the first of the pattern's groups that is not empty.
	quoted, subject string
}

// maxSubjects keeps a log that names hundreds of files from filling the report.
const maxSubjects = 8

func matchSymptoms(text string) (sightings []sighting) {
	if text == "" {
		return nil
	}
	for i, matches := range symptomScanner().Scan(text) {
		var subjects []string
		for _, match := range matches {
			if subject := cmp.Or(append(match[1:], "")...); len(subjects) < maxSubjects && !slices.Contains(subjects, subject) {
				subjects = append(subjects, subject)
				sightings = append(sightings, sighting{loadCatalogue().Symptoms[i], match[0], subject})
			}
		}
	}
	return sightings
}
