package e2e

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	checkout := os.DirFS("..")
	pages := []string{"README.md"}
	for _, pattern := range []string{"docs/*.md", "docs/guide/*.md"} {
		found, _ := fs.Glob(checkout, pattern) // The patterns are valid.
		pages = append(pages, found...)
	}
	link, heading := regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`)
	for _, page := range pages {
		text, err := fs.ReadFile(checkout, page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			linked := text
			if match[1] != "" {
				linked, err = fs.ReadFile(checkout, path.Join(path.Dir(page), match[1]))
			}
			found := match[2] == ""
			for _, title := range heading.FindAllSubmatch(linked, -1) {
				found = found || anchor(string(title[1])) == match[2]
			}
			if err != nil || !found {
				t.Errorf("%s has the broken link %s", page, match[0])
				err = nil
			}
		}
	}
}

func anchor(title string) string {
	return regexp.MustCompile(`[^\w-]`).ReplaceAllString(strings.ReplaceAll(strings.ToLower(title), " ", "-"), "")
}
