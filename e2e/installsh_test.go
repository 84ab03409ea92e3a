package e2e

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"rocmup/home"
	"rocmup/testkit"
	"rocmup/testkit/scripted"
)

var installScript = filepath.Join(testkit.Checkout(), "install.sh")

// quickTarball is laid out like a release's, around the binaries under test.
var quickTarball = testkit.Once("quick-tarball", func(dir string) error {
	pack := exec.Command("sh", "-ec", `mkdir -p rocmup/bin; cp ../bin/rocmup ../bin/rocmup-shim rocmup/bin; cp "$0" rocmup
		(cd rocmup; sha256sum bin/* > SHA256SUMS); tar -c rocmup | gzip -1 > rocmup.tar.gz
		sha256sum rocmup.tar.gz > SHA256SUMS`, installScript)
	pack.Dir = dir
	return pack.Run()
})

func TestInstallShSetsEachShellUpOnceAndUninstallUndoesIt(t *testing.T) {
	files := map[string]string{"sh": ".profile", "bash": ".bashrc", "zsh": ".zshrc", "fish": ".config/fish/config.fish",
		"csh": ".cshrc"}
	testkit.InEveryShell(t, func(t *testing.T, shell testkit.Shell) {
		w := testkit.NewWorld(t, scripted.Toolchains, testkit.WithoutRocmup)
		w.Env["SHELL"] = "/usr/bin/" + shell.Program
		const existing = "# the user's own\n"
		file := w.Write(files[shell.Name], existing)
		script := quickTarball(t) + "/rocmup/install.sh"
		w.Exec(script).OK().Says(file).Prints(w.Home+"/env", "rocmup doctor")
		once := w.Read(file)
		w.Exec(script).OK().Says(file)
		if twice := w.Read(file); twice != once || !strings.HasPrefix(once, existing) || strings.Count(once, "\n") != 2 {
			t.Errorf("after one run:\n%s\nafter two:\n%s", once, twice)
		}

		delete(w.Env, "ROCMUP_HOME")
		start := map[string][]string{"sh": {"-li"}, "bash": {"-i", "-lc"}}[shell.Name]
		if start == nil {
			start = []string{"-i"}
		}
		const check = "hipcc > said; printenv LD_LIBRARY_PATH >> said; rocmup current >> said; exit"
		for _, flag := range start {
			w.Write("said", "")
			command := w.Command(shell.Program, flag)
			if flag == "-lc" {
				command.Args = append(command.Args, check)
			}
			screen := w.TypeInto(command, check)
			if got, want := w.Read("said"), scripted.Output(w, "2.10.0")+w.Home+
				"/toolchains/2.10.0/lib\n2.10.0 (default)\n"; got != want {
				t.Errorf("%s %s: got %q\n%s", shell.Program, flag, got, screen)
			}
		}

		w.Env["ROCMUP_HOME"] = w.Home
		w.Write(w.Home+"/notes.txt", "mine")
		w.Exec(w.Home+"/bin/rocmup", "self", "uninstall").OK().Says(file, "notes.txt")
		left := w.Sh("ls -A rocmup linked/3.1.0/bin; " +
			"grep -rl rocmup .profile .bashrc .zshrc .cshrc .config 2>/dev/null || true").Stdout
		if want := "linked/3.1.0/bin:\nhipcc\nrocexec\nrocgdb\n\nrocmup:\nconfig.toml\nnotes.txt\n"; left != want ||
			w.Read(file) != existing {
			t.Errorf("left:\n%s\n%s", left, w.Read(file))
		}
	})
}

func TestInstallShRespectsTheUsersStartupFiles(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.WithoutRocmup)
	w.Env["SHELL"] = "/bin/bash"
	w.Write("dotfiles/bashrc", "alias ll='ls -l'")
	w.Write(".bash_profile", "# managed\n")
	w.Sh("ln -s dotfiles/bashrc .bashrc; chmod 600 dotfiles/bashrc; chmod 444 .bash_profile").OK()
	w.DropRoot()
	script := quickTarball(t) + "/rocmup/install.sh"
	w.Exec(script, "--no-toolchain", "--no-modify-path").OK().Says(w.Home + "/env").Prints("rocmup install")
	w.Sh("! grep rocmup .bashrc .bash_profile").OK()
	w.Exec(script, "--no-toolchain").OK().Says("warning", ".bash_profile", w.Home+"/env")
	w.Env["ROCMUP_HOME"] = w.Dir + "/second"
	w.Exec(script, "--no-toolchain").OK()
	w.Sh("stat -c '%a %F' .bashrc dotfiles/bashrc; head -1 .bashrc; grep -c rocmup .bashrc; grep -c second .bashrc; " +
		"cat .bash_profile; test ! -e .profile").OK().
		Prints("777 symbolic link\n600 regular file\nalias ll='ls -l'\n1\n1\n# managed\n")
	// The line is the second home's now, so removing the first leaves it.
	w.Sh("ROCMUP_HOME=$HOME/rocmup rocmup/bin/rocmup self uninstall; grep second .bashrc").OK()
	w.TypeInto(w.Command(w.Dir+"/second/bin/rocmup", "self", "uninstall"), "n")
	w.Sh("test -x second/bin/rocmup").OK()
	w.TypeInto(w.Command(w.Dir+"/second/bin/rocmup", "self", "uninstall"), "y")
	w.Sh("test ! -e second").OK()
}

func TestSelfSetupAndUninstallInAHomeThatIsNotYours(t *testing.T) {
	t.Parallel()
	testkit.NeedRoot(t, "be two users")
	owner, user := testkit.NewWorld(t, scripted.Toolchains, testkit.OpenToOthers), testkit.NewWorld(t)
	user.Env["ROCMUP_HOME"] = owner.Home
	user.DropRoot()
	user.Rocmup("self", "setup").Exits(1).Says("self setup --no-modify-path")
	owner.Rocmup("self", "setup", "--no-modify-path").OK()
	user.Sh("rocmup self setup; unset ROCMUP_HOME; . ./.profile; rocmup use 3.1 --force; printenv ROCM_PATH; " +
		"rocmup current").OK().
		Prints("/toolchains/3.1.0\n3.1.0 (your own default)\n")
	user.Sh("rocmup self uninstall; test ! -e .profile; rocmup current").OK().Prints("2.10.0 (default)")
}

func TestInstallShRefusesTheHomesThatRocmupRefuses(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.WithoutRocmup)
	for _, c := range " \t\n!\"#$%&'()*+,-.:;<=>?@[\\]^_`{|}~é" {
		dir := w.Dir + "/a" + string(c) + "b"
		w.Env["ROCMUP_HOME"] = dir
		// A home that passes gets as far as looking for Go.
		result := w.Exec(installScript).Exits(1)
		if _, err := os.Lstat(dir); err == nil ||
			strings.Contains(result.Stderr, "as rocmup's home") != (home.CheckDir(dir) != nil) {
			t.Errorf("%q: %s", c, result)
		}
	}
}

func TestInstallShSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, testkit.WithoutRocmup)
	w.Exec(installScript).Exits(1).Says("https://go.dev/dl/", "--tarball")
	w.Exec(installScript, "--help").OK().Prints("--no-modify-path")
	for _, args := range [][]string{{"--nonsense"}, {"6", "7"}, {"6", "--no-toolchain"}, {"--git"}, {"--sha256", "00"}} {
		w.Exec(installScript, args...).Exits(2).Says("install.sh --help")
	}
	// When it is piped into sh, it must not build the current directory.
	w.Sh("cd " + testkit.Checkout() + "; sh < install.sh").Exits(2).Says("--git URL")
	w.Exec(installScript, "--git", w.Dir+"/nowhere").Exits(1).Says(w.Dir + "/nowhere")
	w.Sh("test ! -e rocmup/bin; test ! -e .profile").OK()
	w.Exec(quickTarball(t)+"/rocmup/install.sh", "5.9").Exits(1).
		Says("rocmup install '5.9'")
}

func TestInstallShVerifiesATarball(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "curl")
	w := testkit.NewWorld(t, testkit.WithoutRocmup)
	release := quickTarball(t)
	w.Sh("cp " + release + "/rocmup.tar.gz .").OK()
	install := func(args ...string) testkit.Result { return w.Exec(installScript, append(args, "--no-toolchain")...) }
	install("--tarball", "rocmup.tar.gz").Exits(1).Says("--sha256")
	install("--tarball", "rocmup.tar.gz", "--sha256", strings.Repeat("0", 64)).Exits(1).Says("checksum")
	w.Sh("cp " + release +
		"/SHA256SUMS .; tar -xf rocmup.tar.gz --one-top-level=unpacked; echo >> rocmup.tar.gz; " +
		"echo >> unpacked/rocmup/bin/rocmup").OK()
	install("rocmup.tar.gz").Exits(1).Says("checksum")
	w.Exec("unpacked/rocmup/install.sh").Exits(1).Says("checksum")
	w.Sh("test ! -e rocmup/bin; test ! -e .profile").OK()

	server := httptest.NewServer(http.FileServer(http.Dir(release)))
	defer server.Close()
	w.Env["no_proxy"] = "127.0.0.1"
	install("--tarball", strings.Replace(server.URL, "//", "//me:secret@", 1)+"/absent.tar.gz").Exits(1).
		Says("absent.tar.gz").Omits("secret")
	w.Sh("curl -fsS " + server.URL + "/rocmup/install.sh | sh -s -- --no-toolchain --tarball " + server.URL +
		"/rocmup.tar.gz; . rocmup/env; rocmup current").
		OK().Prints("system (default)")
}

// setUpForEveryShell installs rocmup in a home with toolchains, and gives each shell its start-up line.
func setUpForEveryShell(t *testing.T) *testkit.World {
	w := testkit.NewWorld(t, scripted.Toolchains, testkit.WithoutRocmup)
	w.Exec(quickTarball(t) + "/rocmup/install.sh").OK()
	w.Sh("for shell in bash zsh fish tcsh; do SHELL=$shell rocmup/bin/rocmup self setup; done").OK()
	return w
}

const startupFiles = ".profile .bashrc .zshrc .cshrc .config/fish/config.fish"

func TestMovedHomeSetsUpAShellAtOnce(t *testing.T) {
	testkit.InEveryShell(t, func(t *testing.T, shell testkit.Shell) {
		w := setUpForEveryShell(t)
		old := w.Home
		w.Sh("mv rocmup moved").OK()
		w.UseHome(w.Dir + "/moved")
		source := cmp.Or(map[string]string{"fish": "source moved/env.fish", "csh": "source moved/env.csh"}[shell.Name],
			". moved/env")
		result := shell.Script(w, source, "hipcc", "rocmup current", "env").OK().
			Prints(scripted.Output(w, "2.10.0"), "2.10.0 (default)").Omits(old, "__rocmup_home")
		if result.Stderr != "" {
			t.Error(result)
		}
	})
}

func TestMovedHomeIsNamedByItsScriptsAndStartupLines(t *testing.T) {
	t.Parallel()
	for _, renew := range []string{"moved/bin/rocmup self setup", quickTarball(t) + "/rocmup/install.sh"} {
		w := setUpForEveryShell(t)
		old := w.Home
		w.Sh("mv rocmup moved").OK()
		w.UseHome(w.Dir + "/moved")
		w.Sh(renew).OK()
		w.Sh("cat moved/env* " + startupFiles).OK().Omits(old)
		w.Sh("for file in " + startupFiles + "; do grep $ROCMUP_HOME/env $file; done").OK()
		delete(w.Env, "ROCMUP_HOME")
		w.Exec("sh", "-lc", "hipcc").OK().Prints(scripted.Output(w, "2.10.0"))
	}
}

func TestSelfUninstallOfAMovedHomeLeavesNoLine(t *testing.T) {
	t.Parallel()
	w := setUpForEveryShell(t)
	w.Sh("mv rocmup moved; ROCMUP_HOME=moved moved/bin/rocmup self uninstall; ! grep -s rocmup " + startupFiles + " | grep .").OK()
}
