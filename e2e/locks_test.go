package e2e

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

func TestADownloadHoldsUpNoSwitch(t *testing.T) {
	t.Parallel()
	served := amdrepo.Handler(t, amdrepo.Tiny("6.2.0"), amdrepo.Tiny("6.2.4"), amdrepo.Tiny("6.3.1"))
	var w *testkit.World
	var once sync.Once
	var meanwhile testkit.Result
	w = testkit.NewWorld(t, testkit.HomeInMemory,
		amdrepo.ServedBy(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.URL.Path, "6.3.1") && strings.HasSuffix(r.URL.Path, ".deb") {
				once.Do(func() {
					meanwhile = w.Sh("rocmup use 6.2.4; rocmup rollback; rocmup set A=1 --for 6.2.4; rocmup use 6.2.4; " +
						"rocmup uninstall 6.2.0")
				})
			}
			served.ServeHTTP(out, r)
		})))
	w.InstallRuntimes("6.2.0", "6.2.4", "6.3.1")
	once.Do(func() { t.Fatal("nothing ran during the download") })
	meanwhile.OK().Omits("waiting")
	w.WantInstalled("*6.2.4 6.3.1")
	w.Sh("rocmup verify; rocmup set").OK().Prints("A=1")
	w.Do("rollback")
	w.WantInstalled("*6.2.4")
}
