package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"rocmup/release/programs"
)

var completions = map[string]string{
	"bash": "share/bash-completion/completions/rocmup",
	"zsh":  "share/zsh/site-functions/_rocmup",
	"fish": "share/fish/vendor_completions.d/rocmup.fish",
}

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`)

// fill puts everything that is shipped into the stage.
func (r *release) fill() error {
	// Every go command below must build for what the files' names say, whatever the caller has set.
	if err := errors.Join(os.Setenv("CGO_ENABLED", "0"), os.Setenv("GOOS", "linux"),
		os.Setenv("GOARCH", architecture)); err != nil {
		return err
	}
	flags := "-ldflags=-s -w"
	if r.version != "" {
		flags += " -X main.release=" + r.version
	}
	if err := programs.Build(".", filepath.Join(r.stage, "bin"), "-trimpath", flags); err != nil {
		return err
	}
	rocmup := filepath.Join(r.stage, "bin", "rocmup")
	said, err := output(rocmup, "--version")
	if err != nil {
		return err
	}
	r.version = strings.TrimSpace(string(said[bytes.LastIndexByte(said, ' ')+1:]))
	for shell, path := range completions {
		script, err := output(rocmup, "completion", shell)
		if err := errors.Join(err, r.write(path, script)); err != nil {
			return err
		}
	}
	for _, name := range []string{"README.md", "LICENSE"} {
		text, err := os.ReadFile(name)
		if err := errors.Join(err, r.write("share/doc/rocmup/"+name, text)); err != nil {
			return err
		}
	}
	if err := os.CopyFS(filepath.Join(r.stage, "share/doc/rocmup/docs"), os.DirFS("docs")); err != nil {
		return err
	}
	return errors.Join(r.addNotices(), r.addManPages(flags))
}

// addNotices gathers the licences of the modules that are linked into the programs.
func (r *release) addNotices() error {
	listed, err := output("go", "list", "-deps", "-f",
		"{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}", "./cmd/...")
	var notices []byte
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(listed)))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		notices = fmt.Appendf(notices, "==== %s\n\n", module)
		entries, listErr := os.ReadDir(dir)
		err = errors.Join(err, listErr)
		for _, entry := range entries {
			if licenceName.MatchString(entry.Name()) && !entry.IsDir() {
				text, readErr := os.ReadFile(filepath.Join(dir, entry.Name()))
				notices, err = fmt.Appendf(notices, "%s\n", text), errors.Join(err, readErr)
			}
		}
	}
	return errors.Join(err, r.write("share/doc/rocmup/THIRD-PARTY", notices))
}

func (r *release) addManPages(flags string) error {
	dir, err := os.MkdirTemp("", "rocmup-man-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if _, err := output("go", "run", "-trimpath", "-tags=reference", flags, "./cmd/rocmup", "write-man-pages",
		dir); err != nil {
		return err
	}
	pages, err := os.ReadDir(dir)
	for _, page := range pages {
		text, readErr := os.ReadFile(filepath.Join(dir, page.Name()))
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, packErr := packer.Write(text)
		err = errors.Join(err, readErr, packErr, packer.Close(),
			r.write("share/man/man1/"+page.Name()+".gz", packed.Bytes()))
	}
	return err
}

func (r *release) write(path string, data []byte) error {
	path = filepath.Join(r.stage, path)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644))
}

// files lists the stage's files, sorted.
func (r *release) files() (paths []string, err error) {
	err = fs.WalkDir(os.DirFS(r.stage), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	})
	return paths, err
}

// modeOf does not look at the stage, whose modes depend on the umask.
func modeOf(path string) fs.FileMode {
	if strings.HasPrefix(path, "bin/") || path == installScript {
		return 0o755
	}
	return 0o644
}

func output(program string, args ...string) ([]byte, error) {
	command := exec.Command(program, args...)
	command.Stderr = os.Stderr
	printed, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("cannot run %s: %w", command, err)
	}
	return printed, nil
}
