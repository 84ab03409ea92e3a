package doctor

import (
	"regexp"
	"slices"
	"strings"

	"rocmup/doctor/finding"
	"rocmup/internal/environ"
	"rocmup/machine/python"
	"rocmup/rocm"
)

const (
	// forThisShell ends a line that only brings the user's shell up to date with the rocmup command before it.
	forThisShell = "  # for this shell"
	// withoutRoot starts the alternative to a fix that needs root.
	withoutRoot = "# or, without root: "
)

var (
	fixWord       = regexp.MustCompile(`'[^']*'|[\w@%+=:,./-]+`)
	rocmupCommand = regexp.MustCompile(`^rocmup((?: (?:` + fixWord.String() + `))+)(?:  # .*)?$`)
)

// automaticCommands reads a finding's fix as the arguments of rocmup commands, so that --fix runs just what the report
// shows. It returns nothing unless those commands are the whole fix.
func (f *facts) automaticCommands(finding Finding) (commands [][]string) {
	fix := finding.Fix
	if _, alternative, found := strings.Cut(fix, withoutRoot); found {
		fix = alternative
	}
	// A fix that starts with a comment depends on something that only the user knows.
	if finding.Severity == Info || f.foreign || strings.HasPrefix(fix, "#") {
		return nil
	}
	for line := range strings.SplitSeq(fix, "\n") {
		if strings.HasPrefix(line, "#") || strings.HasSuffix(line, forThisShell) {
			continue
		}
		match := rocmupCommand.FindStringSubmatch(line)
		if match == nil {
			return nil
		}
		args := mapped(fixWord.FindAllString(match[1], -1), func(word string) string { return strings.Trim(word, "'") })
		if !f.mayRun(args) {
			return nil
		}
		commands = append(commands, args)
	}
	return commands
}

// mayRun allows what changes only the toolchain that is examined, or a Python environment that the user named. Another
// release is the user's choice.
func (f *facts) mayRun(args []string) bool {
	switch args[0] {
	case "set", "unset":
		return true
	case "wheels":
		return f.python.named && slices.Contains(args, f.python.dir)
	case "install", "verify":
		return f.rocm.isUnpacked() && slices.Index(args, f.rocm.Name) == 1
	}
	return false
}

func (f *facts) actionOf(args []string) finding.Action {
	last := args[len(args)-1]
	switch {
	case args[0] == "set":
		targets := mapped(f.gpus, func(g gpu) rocm.Target { return g.spec.Target })
		return finding.SetVariables{Toolchain: last, Values: environ.Parse(args[1:]), GPUs: targets}
	case args[0] == "unset":
		return finding.UnsetVariables{Toolchain: last, Names: args[1 : len(args)-2]}
	case args[0] == "wheels":
		return finding.MendWheels{Framework: python.Framework(args[1]), Environment: last}
	case args[0] == "verify":
		return finding.Repair{Toolchain: args[1]}
	case slices.Contains(args, "--gpu"):
		return finding.Extend{Toolchain: args[1], GPUs: []rocm.Target{rocm.Target(last)}}
	case slices.Contains(args, "--with"):
		return finding.Extend{Toolchain: args[1], Components: []rocm.Component{rocm.Component(last)}}
	}
	return finding.Extend{Toolchain: args[1]}
}
