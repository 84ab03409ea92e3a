package checks

import "rocmup/doctor/finding"

func staleBuilds(c *Checker) {
	for _, build := range c.StaleBuilds {
		c.Found("mixed-installs/build-directory", build.Summary()).FixedBy(finding.Fix{{Command: build.Mend}})
	}
}
