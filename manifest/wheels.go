package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rocmup/rocm"
)

// WheelSet is a set of Python packages that work together: one framework, built for one release.
type WheelSet struct {
	// Framework is torch or jax.
	Framework string       `toml:"framework"`
	ROCm      rocm.Version `toml:"rocm"`
	Index     string       `toml:"index"`
	// Listed has the pages of Index asked for the sets that they have in the shape of this one. The listed rows of that
	// index then count only when it cannot be reached, and for the pairing of versions.
	Listed bool `toml:"listed"`
	// Nightlies is the index of nightly builds of the same shape.
	Nightlies string `toml:"nightlies"`
	// Versions limits the versions of the framework that are taken from the pages.
	Versions rocm.Spec `toml:"versions"`
	// Requirements come from Index, and FromPyPI after them. In a requirement, {devices} stands for one extra for each
	// GPU. A set without it has the code for all of its Targets in each wheel.
	Requirements []string `toml:"requirements"`
	FromPyPI     []string `toml:"from_pypi"`
	// Triton is the name under which Index serves Triton.
	Triton  string        `toml:"triton"`
	Python  rocm.Spec     `toml:"python"`
	Glibc   rocm.Spec     `toml:"glibc"`
	Targets []rocm.Target `toml:"targets"`
	// Inferred names the fields that no source confirmed.
	Inferred []string `toml:"inferred"`
}

// wheelRequirement is a name, perhaps extras, and one bound. Nothing of that form is an option of pip.
var wheelRequirement = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*(\[[\w,{}-]+\])?(==|<)[\w.+]+$`)

func (s WheelSet) validate() error {
	if frameworks := []string{"torch", "jax"}; !slices.Contains(frameworks, s.Framework) {
		return unknown("framework", s.Framework, frameworks)
	}
	if s.ROCm.IsZero() || !strings.Contains(s.Index, "://") || len(s.Requirements) == 0 || len(s.Targets) == 0 {
		return errors.New("a set of wheels needs rocm, requirements, targets, and a URL as its index")
	}
	for _, requirement := range slices.Concat(s.Requirements, s.FromPyPI) {
		if !wheelRequirement.MatchString(requirement) {
			return fmt.Errorf("the wheels for ROCm %s have the requirement %q; write one like torch==2.9.1+rocm6.4",
				s.ROCm, requirement)
		}
	}
	return nil
}
