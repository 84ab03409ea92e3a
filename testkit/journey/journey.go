// Package journey runs testscript scripts that follow a user through several commands, and compares everything that
// the commands print with a transcript in the script. After a change of wording, regenerate the transcripts and review
// their diff:
//
//	go test ./e2e -run TestJourneys -update
//
// The user is on a Debian 12 without a GPU. Besides testscript's commands, such as cd and cmp, a script has these:
//
//	serve VERSION..    AMD's servers have the tiny builds of these releases, and no others
//	[!] rocmup ARG..   runs rocmup; with ! it must fail
//	[!] sh 'SCRIPT'    runs a line of sh, with the shims on PATH
//	transcript         prints what has happened since the last transcript, for cmp stdout FILE
//
// In a transcript, lines from stderr start with "2>" and follow those from stdout.
package journey

import (
	"flag"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
	"rocmup/testkit/fakemachine"
)

var update = flag.Bool("update", false, "regenerate the transcripts of the journeys")

// Run runs every script in dir as a parallel subtest.
func Run(t *testing.T, dir string) {
	testscript.Run(t, testscript.Params{
		Dir: dir, UpdateScripts: *update, RequireUniqueNames: true, Setup: setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": command((*journey).serve), "rocmup": command((*journey).rocmup),
			"sh": command((*journey).sh), "transcript": command((*journey).printTranscript),
		},
	})
}

type journey struct {
	world      *testkit.World
	transcript strings.Builder
}

type journeyKey struct{}

func setUp(env *testscript.Env) error {
	t := env.T().(testing.TB)
	machine := fakemachine.New(t)
	machine.Dir("/opt")
	w := testkit.NewWorld(t, (*testkit.World).NeedUserNamespaces,
		testkit.Etc(map[string]string{"os-release": "ID=debian\nVERSION_ID=12\nVERSION_CODENAME=bookworm\n"}),
		testkit.Mounted("/sys", machine.Path("/sys")), testkit.Mounted("/opt", machine.Path("/opt")))
	j := &journey{world: w}
	env.Values[journeyKey{}] = j
	t.Cleanup(func() {
		if !t.Failed() && j.transcript.Len() > 0 {
			t.Errorf("the script never compared this with a transcript:\n%s", &j.transcript)
		}
	})
	return nil
}

func command(method func(*journey, *testscript.TestScript, bool, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, mustFail bool, args []string) {
		method(ts.Value(journeyKey{}).(*journey), ts, mustFail, args)
	}
}

func (j *journey) serve(_ *testscript.TestScript, _ bool, versions []string) {
	j.world.With(amdrepo.Releases(versions...))
}

func (j *journey) rocmup(ts *testscript.TestScript, mustFail bool, args []string) {
	words := []string{"rocmup"}
	for _, arg := range args {
		if strings.ContainsAny(arg, " <>|;*") {
			arg = "'" + arg + "'"
		}
		words = append(words, arg)
	}
	j.sh(ts, mustFail, words)
}

func (j *journey) sh(ts *testscript.TestScript, mustFail bool, words []string) {
	line := strings.Join(words, " ")
	j.world.WorkDir = ts.MkAbs(".")
	result := j.world.Sh(line)
	if mustFail == (result.Status == 0) {
		ts.Fatalf("unexpected exit status:\n%s", result)
	}
	fmt.Fprintf(&j.transcript, "$ %s\n%s", line, result.Stdout)
	for text := range strings.Lines(result.Stderr) {
		j.transcript.WriteString("2> " + text)
	}
	if mustFail {
		fmt.Fprintf(&j.transcript, "[exit status %d]\n", result.Status)
	}
	j.transcript.WriteString("\n")
}

// varying matches what differs between runs or machines. Sizes depend on the file system and on the length of paths.
var varying = []struct {
	pattern     *regexp.Regexp
	placeholder string
}{
	{regexp.MustCompile(`http://127\.0\.0\.1:\d+`), "http://SERVER"},
	{regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d)?`), "YYYY-MM-DD hh:mm"},
	{regexp.MustCompile(`\b[0-9a-f]{64}\b`), "SHA256"},
	// Packages are fetched side by side, so any of several may be the first to fail.
	{regexp.MustCompile(`/pool/main/\S+\.deb`), "/pool/main/PACKAGE.deb"},
	// Progress is reported only for a step that takes seconds.
	{regexp.MustCompile(`(?m)^2> (fetching|downloading|unpacking|writing the mirror)\b.*\n`), ""},
	// In a table, the width of the column varies too.
	{regexp.MustCompile(`(\b[\d.]+ [kM]?B|SIZE)  +`), "SIZE  "},
	{regexp.MustCompile(`FREES  +`), "FREES  "},
	{regexp.MustCompile(`  - +- +`), "  -  -  "},
	{regexp.MustCompile(`\b[\d.]+ [kM]?B\b`), "SIZE"},
	{regexp.MustCompile(`(?m) +$`), ""},
}

func (j *journey) printTranscript(ts *testscript.TestScript, _ bool, _ []string) {
	text := strings.NewReplacer(j.world.Dir, "~", ts.Getenv("WORK"), "~/work").Replace(j.transcript.String())
	for _, v := range varying {
		text = v.pattern.ReplaceAllString(text, v.placeholder)
	}
	fmt.Fprint(ts.Stdout(), strings.TrimSuffix(text, "\n"))
	j.transcript.Reset()
}
