package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"rocmup/testkit"
	"rocmup/testkit/scripted"
)

func TestShellGetsAToolchainAndLosesItWithoutATrace(t *testing.T) {
	testkit.InEveryShell(t, func(t *testing.T, shell testkit.Shell) {
		w := testkit.NewWorld(t, scripted.Toolchains)
		w.WorkDir = filepath.Dir(w.Write(testkit.HostileText+"/.rocm-version", "3.1"))
		w.Env["LC_ALL"] = "C.UTF-8"
		w.Env["PATH"] = "/" + testkit.HostileText + ":" + w.Env["PATH"]
		w.Env["LD_LIBRARY_PATH"], w.Env["ROCM_HOME"] = "/"+testkit.HostileText, testkit.HostileText
		dump := func(name string) string { return "env -0 > " + w.Dir + "/" + name }
		result := shell.Script(w, dump("before"), shell.Env(""), dump("pinned"), shell.Env(""), dump("twice"),
			shell.Env("2.10"), dump("fixed"), "hipcc", shell.Env("system"), dump("after")).OK().
			Prints(scripted.Output(w, "2.10.0"))
		if _, err := os.Stat(filepath.Join(w.WorkDir, "ran")); err == nil || result.Stderr != "" {
			t.Fatalf("text was read as code\n%s", result)
		}
		at := func(name string) map[string]string { return w.ReadVariables(name) }
		for step, name := range map[string]string{"pinned": "3.1.0", "fixed": "2.10.0"} {
			prefix, got := w.Home+"/toolchains/"+name, at(step)
			if got["ROCM_HOME"] != prefix || got["LD_LIBRARY_PATH"] != prefix+"/lib:/"+testkit.HostileText ||
				!strings.HasPrefix(got["PATH"], prefix+"/bin:/"+testkit.HostileText+":") {
				t.Errorf("%s: %q", step, got)
			}
		}
		want := at("before")
		want["ROCMUP_TOOLCHAIN"] = "system"
		if diff := cmp.Diff(at("pinned"), at("twice")) + cmp.Diff(want, at("after")); diff != "" {
			t.Error(diff)
		}
	})
}

func TestShellTakesTheOutputUnquotedOrFromAFile(t *testing.T) {
	testkit.InEveryShell(t, func(t *testing.T, shell testkit.Shell) {
		w := testkit.NewWorld(t, scripted.Toolchains)
		w.Env["SHELL"] = "/usr/bin/" + shell.Program
		w.Write("saved", w.Rocmup("env").OK().Stdout)
		unquoted, source := "eval `rocmup env`", "source ./saved"
		switch shell.Name {
		case "fish":
			unquoted = "eval (rocmup env)"
		case "sh":
			source = ". ./saved"
		}
		for _, line := range []string{unquoted, source} {
			if result := shell.Script(w, line, "printenv ROCM_PATH").OK().
				Prints("/toolchains/2.10.0\n"); result.Stderr != "" {
				t.Error(result)
			}
		}
	})
}

// noteCommand logs the shell's toolchain, and whose hipcc it would run.
func noteCommand(w *testkit.World) string {
	return w.Write("note",
		"#!/bin/sh\ncc=$(hipcc 2>/dev/null) || cc='- - none'\nset -- $1 $cc\n"+
			"echo \"$1 ${LD_LIBRARY_PATH#$ROCMUP_HOME/toolchains/} $4\" >> ~/log\n")
}

func TestShellFollowsCdPinsAndUse(t *testing.T) {
	testkit.InEveryShell(t, func(t *testing.T, shell testkit.Shell) {
		w := testkit.NewWorld(t, scripted.Toolchains)
		w.Env["LC_ALL"], w.Env["HOSTILE"] = "C.UTF-8", w.Dir+"/"+testkit.HostileText
		w.Write(testkit.HostileText+"/rocm-toolchain.toml", "version = 3.1")
		w.Write("project/.rocm-version", "3.1")
		w.Write("project/src/x", "")
		w.Write("absent/.rocm-version", "6.2")
		w.Sh("ln -s project/src link")
		note := noteCommand(w)
		enter, reprompt := `cd "$HOSTILE"`, ""
		switch shell.Name {
		case "csh":
			enter = "cd $HOSTILE:q"
		case "sh":
			// POSIX has no hook at the prompt.
			reprompt = "cd ."
		}
		screen := w.TypeInto(shell.Interactive(w), shell.Env(""), note+" start",
			enter, note+" hostile", "cd; cd link; "+note+" below",
			"echo 2.10 > ~/project/.rocm-version", reprompt, note+" edited",
			"cd ~/absent", note+" absent", "cd",
			"rocmup use 3.1 --force", note+" used",
			w.Bin+"/rocmup rollback", reprompt, note+" elsewhere",
			"rocmup use system", note+" system",
			shell.Env("3.1"), "cd project", note+" fixed", "exit")
		want := "start 2.10.0/lib 2.10.0\nhostile 3.1.0/lib 3.1.0\nbelow 3.1.0/lib 3.1.0\nedited 2.10.0/lib 2.10.0\n" +
			"absent  none\n" +
			"used 3.1.0/lib 3.1.0\nelsewhere 2.10.0/lib 2.10.0\nsystem  none\nfixed 3.1.0/lib 3.1.0\n"
		if diff := cmp.Diff(want, w.Read("log")); diff != "" || !strings.Contains(screen, "run: rocmup install 6.2") {
			t.Errorf("%s\n%s", diff, screen)
		}
		if ran := w.Sh("find . -name ran").Stdout; ran != "" {
			t.Errorf("text was read as code: %s", ran)
		}
	})
}

func TestShellHookStartsNoProcessWhileNothingChanges(t *testing.T) {
	testkit.NeedTools(t, "strace")
	testkit.InEveryShell(t, func(t *testing.T, shell testkit.Shell) {
		w := testkit.NewWorld(t, scripted.Toolchains)
		w.Write("project/.rocm-version", "3.1")
		w.Write("project/src/x", "")
		w.WorkDir = w.Dir + "/project"
		quiet, move := "", "cd src"
		switch shell.Name {
		case "fish":
			quiet = "function fish_prompt; end; function fish_title; end"
		case "csh":
			// tcsh asks rocmup after each cd, and until the files are a second old.
			move = ""
			time.Sleep(1100 * time.Millisecond)
		}
		args := append([]string{"-fo", w.Dir + "/trace", "-e", "trace=%process,openat,open,creat", shell.Program},
			append(shell.Bare, "-i")...)
		screen := w.TypeInto(w.Command("strace", args...), quiet, shell.Env(""), "echo > ~/mark-idle", "", "", move, "",
			"echo > ~/mark-change", "cd", "echo > ~/mark-end", "exit")
		parts := regexp.MustCompile(`mark-(idle|change|end)"[^\n]*(O_CREAT|0666)`).Split(w.Read("trace"), -1)
		if len(parts) != 4 {
			t.Fatalf("the trace has %d marks\n%s", len(parts)-1, screen)
		}
		starts := func(trace string) (calls []string) {
			for _, call := range regexp.MustCompile(`(?m)\b(v?fork|clone3?|execve)\(.*`).FindAllString(trace, -1) {
				if !strings.Contains(call, "CLONE_THREAD") {
					calls = append(calls, call)
				}
			}
			return calls
		}
		if idle, changed := starts(parts[1]), starts(parts[2]); len(idle) > 0 || len(changed) == 0 {
			t.Errorf("while idle: %q; on a change: %q", idle, changed)
		}
	})
}

func TestShellHookKeepsTheUsersOwnHooksAndStatus(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "bash", "tcsh")
	w := testkit.NewWorld(t, scripted.Toolchains)
	w.Write("project/.rocm-version", "3.1")
	bash, csh := testkit.Bash, testkit.Tcsh
	w.TypeInto(w.Command("bash", "--norc", "-iu"),
		`cd() { echo own-cd >> ~/log; builtin cd "$@"; }; PROMPT_COMMAND='echo status-$? >> ~/log'`,
		bash.Env(""), bash.Env(""), "cd project; (exit 7)", "hipcc >> ~/log; rocmup nonsense", "exit")
	w.TypeInto(w.Command("tcsh", "-fi"), `alias cwdcmd 'echo own-cwdcmd >> ~/log'`, csh.Env(""), csh.Env(""),
		"cd project", "sh -c 'exit 9'", "echo status-$status >> ~/log", "exit")
	want := strings.Repeat("status-0\n", 3) + "own-cd\nstatus-7\n" + scripted.Output(w, "3.1.0") +
		"status-2\nown-cwdcmd\nstatus-9\n"
	if diff := cmp.Diff(want, w.Read("log")); diff != "" {
		t.Error(diff)
	}
}

func TestShellScriptKeepsTheToolchainThatItApplied(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, scripted.Toolchains)
	w.Sh(`eval "$(rocmup env)"; rocmup use 3.1 --force; hipcc`).OK().Prints(scripted.Output(w, "2.10.0"))
}

func TestShellThatWasSetUpBeforeAnyToolchainFollowsInAScript(t *testing.T) {
	testkit.InEveryShell(t, func(t *testing.T, shell testkit.Shell) {
		w := testkit.NewWorld(t, scripted.Toolchains)
		w.Rocmup("use", "system").OK()
		w.Env["SHELL"], w.Env["PATH"] = shell.Program, w.Bin+":/usr/bin:/bin"
		activate := strings.TrimSpace(w.Rocmup("self", "setup").OK().Stdout)
		w.Write("project/.rocm-version", "3.1")
		note := noteCommand(w)
		strict, refresh := "set -eu", ""
		switch shell.Name {
		case "fish":
			strict = ""
		case "csh":
			// csh has no functions, so a script sees a change at its next cd.
			strict, refresh = "", "cd ."
		}
		shell.Script(w, strict, activate, note+" empty", "rocmup use 2.10 --force", refresh, note+" used",
			"env ROCMUP_TOOLCHAIN=3.1 "+note+" variable", "env -C project "+note+" child",
			"rocmup use system", refresh, note+" system", "rocmup rollback", refresh, note+" back", "cd project",
			note+" pinned").OK()
		want := "empty  none\nused 2.10.0/lib 2.10.0\nvariable 2.10.0/lib 3.1.0\nchild 2.10.0/lib 3.1.0\n" +
			"system  none\nback 2.10.0/lib 2.10.0\npinned 3.1.0/lib 3.1.0\n"
		if diff := cmp.Diff(want, w.Read("log")); diff != "" {
			t.Error(diff)
		}
	})
}

func TestShellLibraryPathCanBeLeftAlone(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, scripted.Toolchains)
	w.Env["LD_LIBRARY_PATH"] = "/mine"
	w.Sh(`eval "$(rocmup env)"; sed -i '1i library_path = false' "$ROCMUP_HOME/config.toml"; eval "$(rocmup env)"
		echo "shell $LD_LIBRARY_PATH $ROCM_PATH"; rocmup run 3.1 -- printenv LD_LIBRARY_PATH`).
		OK().Prints("shell /mine "+w.Home+"/toolchains/2.10.0\n", "/toolchains/3.1.0/lib:/mine\n")
}

func TestShellEnvReportsAndRefuses(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, scripted.Toolchains)
	var changes struct{ Set map[string]string }
	w.Rocmup("env", "3.1", "--json").OK().Prints(`"unset": []`).Decode(&changes)
	if changes.Set["ROCMUP_TOOLCHAIN"] != "3.1.0" || changes.Set["HCC_AMDGPU_TARGET"] != "gfx906" {
		t.Errorf("got %q", changes.Set)
	}
	screen := w.TypeInto(w.Command("rocmup", "env"))
	if !strings.Contains(screen, "export ROCM_PATH=") || !strings.Contains(screen, "changed nothing") ||
		strings.Contains(screen, "__rocmup") {
		t.Errorf("a terminal wants the variables and no hook:\n%s", screen)
	}
	w.Rocmup("env", "--shell", "powershell").Exits(2).Says("sh, bash, zsh, fish and csh")
	w.Rocmup("env", "6.2").Exits(1).Says("rocmup install 6.2").Omits("export")
	w.Write(w.Home+"/config.toml", "\r\nlibary_path = false")
	w.Rocmup("env").Exits(1).Says("config.toml:2:", "library_path")
}

func TestShellCompletesInstalledToolchains(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "fish", "bash", "zsh")
	w := testkit.NewWorld(t, scripted.Toolchains)
	w.Exec("fish", "--no-config", "-c", "rocmup completion fish | source; complete -C 'rocmup run '").OK().
		Prints("2.10.0\n", "3.1.0\n", "system\n")
	w.Sh("for s in bash zsh; do rocmup completion $s > script; test -s script; $s -n script; done").OK()
	w.Rocmup("completion", "ksh").Exits(2)
}
