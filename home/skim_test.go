package home

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"rocmup/rocm"
)

// The layout is drawn by reflection, so a new field fails here until skim reads it or this list names it.
var unskimmed = cmp.Options{
	cmpopts.EquateEmpty(),
	cmpopts.IgnoreUnexported(State{}),
	cmpopts.IgnoreFields(rocm.Layout{}, "Libraries", "Bitcode", "Revision"),
}

func TestSkimAgreesWithTheFullDecoder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		layout := rapid.Make[rocm.Layout]().Draw(t, "layout")
		layout.Commands = map[string]string{"hipcc": rapid.String().Draw(t, "command")}
		awkward := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{layoutKey, listOpening, "\n" + listClosing}))
		h := Home{Dir: "/home"}
		want := h.WithPaths(State{
			Format: Format, WrittenIn: h.Dir, Default: "mine",
			Step: Step{7, 3, time.Unix(1e9, 0), awkward.Draw(t, "description"), awkward.Draw(t, "changes")},
			Toolchains: []rocm.Toolchain{{
				Name: "3.1.1", Version: rocm.MustParseVersion("3.1.1"), Source: rocm.AMD, Build: "xenial", Tree: "3.1.1-a",
				Settings: rocm.Settings{"A": awkward.Draw(t, "value")}, Predecessors: []string{"3.1.0"}, Layout: layout,
			}, {Name: "mine", Source: rocm.Linked, LinkedDir: "/" + awkward.Draw(t, "dir")}},
		})
		text, err := want.Encode()
		decoded, decodeErr := h.DecodeState("state.json", text)
		outline, readable := skim(text)
		if err != nil || decodeErr != nil || !readable {
			t.Fatalf("%v, %v, readable: %t\n%s", err, decodeErr, readable, text)
		}
		if diff := cmp.Diff(want.LayoutVariables(), outline.LayoutVariables(), unskimmed); diff != "" {
			t.Fatal(diff)
		}
		outline.home = h
		for i, skimmed := range outline.Toolchains {
			if outline.Toolchains[i], err = outline.WithLayout(skimmed); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff([]State{want, want}, []State{decoded, outline.State}, unskimmed); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestSkimLeavesWhatIsOddToLoad(t *testing.T) {
	const sound = `{"format":1,"default":"a","toolchains":[` + "\n" + `{"name":"a","tree":"x","layout":{}}` + "\n]}\n"
	if _, readable := skim([]byte(sound)); !readable {
		t.Fatal("the sound state was not read")
	}
	for _, text := range []string{
		"", sound[:len(sound)-3], strings.ReplaceAll(sound, "\n", ""), strings.Replace(sound, ":1", ":2", 1),
		strings.Replace(sound, `"a"`, `"gone"`, 1), strings.ReplaceAll(sound, `"a"`, `"../a"`),
		strings.Replace(sound, `"x"`, `"x`, 1),
	} {
		if _, readable := skim([]byte(text)); readable {
			t.Errorf("%s was taken as readable", text)
		}
	}
}
