package e2e

import (
	"strings"
	"testing"
	"time"

	"rocmup/testkit"
	"rocmup/testkit/realrocm"
)

// BenchmarkLargeInstall is not in bench/, because it needs the test kit's Debian 14.
func BenchmarkLargeInstall(b *testing.B) {
	w := testkit.NewWorld(b, realrocm.Debian14.Host)
	const install = "rocmup install --from distro --with rocblas"
	b.Log(w.Sh(install + " 2>&1 | grep Installing").OK().Stdout)
	var plan struct{ Packages []struct{ SHA256 string } }
	w.Sh(install + " --dry-run --json").OK().Decode(&plan)
	var debs []string
	for _, p := range plan.Packages {
		debs = append(debs, strings.TrimSpace(w.Sh(`find "$ROCMUP_CACHE" -type f -name `+p.SHA256).OK().Stdout))
	}
	timed := func(script string) float64 {
		w.Sh("rm -rf scratch; sync").OK()
		start := time.Now()
		w.Sh(script).OK()
		return time.Since(start).Seconds()
	}
	var ours, theirs float64
	for b.Loop() {
		ours += timed("ROCMUP_HOME=$HOME/scratch " + install + " --offline")
		theirs += timed("for deb in " + strings.Join(debs, " ") + "; do dpkg-deb -x $deb scratch; done")
	}
	b.ReportMetric(ours/float64(b.N), "s/rocmup")
	b.ReportMetric(theirs/float64(b.N), "s/dpkg-deb")
}
