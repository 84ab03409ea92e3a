package e2e

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"rocmup/testkit"
)

func TestPromisesNameTestsThatExist(t *testing.T) {
	t.Parallel()
	checkout := os.DirFS(testkit.Checkout())
	var sources strings.Builder
	err := fs.WalkDir(checkout, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(checkout, path)
		sources.Write(text)
		return err
	})
	page, pageErr := fs.ReadFile(checkout, "docs/promises.md")
	if err != nil || pageErr != nil {
		t.Fatal(err, pageErr)
	}
	names := regexp.MustCompile("`(Test[A-Z]\\w+)`").FindAllSubmatch(page, -1)
	if len(names) == 0 {
		t.Fatal("the page names no test")
	}
	for _, name := range names {
		if !strings.Contains(sources.String(), "\nfunc "+string(name[1])+"(") {
			t.Errorf("docs/promises.md names %s, which does not exist", name[1])
		}
	}
}
