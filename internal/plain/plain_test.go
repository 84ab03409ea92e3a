package plain

import "testing"

func TestTextSpellsOutWhatDrivesATerminal(t *testing.T) {
	for text, want := range map[string]string{
		"a\tb\nü ✓":        "a\tb\nü ✓",
		"\x1b[2J\r\a":      `\x1b[2J\r\a`,
		"\u009b1m\u202eab": `\u009b1m\u202eab`,
		"\x9b":             "\ufffd",
	} {
		if got := Text(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
