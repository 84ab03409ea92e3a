package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/wheelindex"
)

// wheelRelease is a whole release of AMD's: the SDK, and a PyTorch with its torchvision and torchaudio.
func wheelRelease(release, torch, vision, audio string, gpus ...string) []wheelindex.Package {
	return append(wheelindex.SDK(release, gpus...), wheelindex.SplitTorch(release, torch, vision, audio, gpus...)...)
}

func withoutWheel(packages []wheelindex.Package, name string) []wheelindex.Package {
	return slices.DeleteFunc(packages, func(p wheelindex.Package) bool { return p.Name == name })
}

func TestWheelsComeFromTheIndex(t *testing.T) {
	t.Parallel()
	w := newPythonWorld(t, "pip")
	plan := func(arguments string) testkit.Result { t.Helper(); return w.Line("wheels --dry-run " + arguments) }
	w.index.Add(wheelindex.AMD, slices.Concat(
		wheelRelease("10.10.0", "2.16.0", "0.31.0", "2.11.2", "gfx1100", "gfx1310"),
		wheelindex.SplitTorch("10.10.0", "2.14.0", "0.29.0", "2.11.0.3", "gfx1100"),
		wheelindex.SplitTorch("10.10.0", "2.15.1", "0.30.1", "2.11.1", "gfx1100"),
		wheelindex.SplitTorch("10.10.0", "2.17.0a0", "0.32.0a0", "2.11.3", "gfx1100"),
		wheelindex.JAXPlugin("0.11.0", "10.10.0"),
		// These are still being uploaded.
		withoutWheel(wheelRelease("10.11.0", "2.17.0", "0.32.0", "2.11.3", "gfx1100", "gfx1201"), "rocm-sdk-device-gfx1100"),
		withoutWheel(wheelRelease("10.11.1", "2.17.0", "0.32.0", "2.11.3", "gfx1100"), "triton"),
		wheelRelease("10.11.2rc1", "2.17.0", "0.32.0", "2.11.3", "gfx1100"),
		withoutWheel(wheelindex.SplitTorch("10.11.0", "2.18.0", "0.33.0", "2.11.4", "gfx1201"), "torchvision"))...)

	plan("torch --gpu gfx1100").OK().Prints("]==2.16.0+rocm10.10.0", "]==0.31.0+rocm10.10.0", "audio==2.11.2+rocm10.10.0")
	plan("torch==2.15 --gpu gfx1100").OK().Prints("]==2.15.1+rocm10.10.0", "]==0.30.1+", "audio==2.11.1+")
	plan("torch==2.14 --gpu gfx1100 --json").OK().Prints("]==0.29.0+rocm10.10.0", "audio==2.11.0.3+", `"inferred": []`)
	plan("torch --gpu gfx1201").OK().Prints("]==2.17.0+rocm10.11.0", "]==0.32.0+").Says("no torchvision for PyTorch 2.18.0")
	plan("torch==2.18 --gpu gfx1201").OK().Prints("audio==2.11.4+").Omits("torchvision[").Says("no torchvision")
	plan("torch --gpu gfx1100,gfx1201").OK().Prints("]==2.14.0+rocm10.2.0")
	plan("torch==2.9 --gpu gfx1100").OK().Prints("torch==2.9.1+rocm6.4")
	plan("torch==2.3 --gpu gfx1201").Exits(1).Says("name one of 2.18.0, 2.17.0, 2.14.0")
	plan("torch --gpu gfx1310").OK().Prints("torch[device-gfx1310]==2.16.0+rocm10.10.0")
	plan("torch --gpu gfx1320").Exits(2).Says("gfx1320 is not a GPU that rocmup knows")
	plan("jax --gpu gfx1100").OK().Prints("plugin==0.11.2+rocm10.2.0", "jaxlib==0.11.2")
	plan("jax==0.10 --gpu gfx1100").Exits(1).Says("name one of 0.11.2")

	// A wheel's own metadata goes before the order of the versions.
	w.index.Add(wheelindex.AMD, wheelindex.Plain("torchaudio", "2.10.0+rocm10.10.0", "torch (==2.16.0)"))
	plan("torch --gpu gfx1100").OK().Prints("audio==2.10.0+rocm10.10.0")

	for _, day := range []string{"20261201", "20261210", "20261215"} {
		w.index.Add(wheelindex.Nightly, wheelRelease("10.12.0a"+day, "2.17.0", "0.32.0", "2.11.3", "gfx1100", "gfx1320")...)
	}
	w.index.Add(wheelindex.Nightly, wheelRelease("10.12.0a20261216", "2.17.0", "0.32.0", "2.11.3", "gfx1320")...)
	plan("torch --gpu gfx1100 --rocm nightly").OK().Prints("]==2.17.0+rocm10.12.0a20261215", wheelindex.Nightly)
	plan("torch --gpu gfx1100 --rocm nightly-2026-12-10").OK().Prints("]==2.17.0+rocm10.12.0a20261210")
	plan("torch --gpu gfx1100 --rocm nightly-2026-11-01").Exits(1).Says("nightly-2026-12-01, nightly-2026-12-10,")
	plan("torch --gpu gfx1320").Exits(1).Says("--rocm nightly")

	w.Line("check-manifest --from wheels").Exits(1).Prints("the listing, to 10.11.0", "the listing, to 10.12.0a20261215",
		"jax for the listing:")
	w.index.Intercept(func(response http.ResponseWriter, request *http.Request) bool {
		if strings.Contains(request.URL.Path, "-device-") {
			response.WriteHeader(http.StatusUnauthorized)
		}
		return strings.Contains(request.URL.Path, "-device-")
	})
	plan("torch --gpu gfx1100").OK().Prints("]==2.14.0+rocm10.2.0").Says("cannot read the index")
}

func TestWheelsGoBackOnlyWhenAsked(t *testing.T) {
	withEachTool(t, func(t *testing.T, tool string) {
		w := newPythonWorld(t, tool, "gfx1100")
		w.makeEnvironment(".venv")
		const nightly = "2.15.0+rocm10.3.0a20261215"
		w.index.Add(wheelindex.Nightly, append(wheelRelease("10.3.0a20261215", "2.15.0", "0.30.0", "2.11.1", "gfx1100"),
			wheelindex.Plain("numpy", "2.4.0"))...)
		// The user installs it by hand, and forgets the kernels.
		w.Sh(fmt.Sprintf(". .venv/bin/activate; unset UV_DEFAULT_INDEX; %s install -i %s torch==%s", w.pip,
			w.index.URL+wheelindex.Nightly, nightly)).OK()
		w.Line("wheels --undo").Exits(1).Says("nothing to undo")
		w.Line("wheels torch").OK().Says("Keeping PyTorch "+nightly, "torch==2.14.0 --rocm 10.2.0", "Done").Omits("It replaces")
		w.installed(".venv").Prints("torch-"+nightly, "amd_torch_device_gfx1100-"+nightly, "torchvision-0.30.0+rocm10.3")

		w.Line("wheels torch==2.14 --dry-run").OK().Says("It replaces", "torch "+nightly)
		w.Line("wheels torch==2.14").OK()
		w.installed(".venv").Prints("torch-2.14.0+rocm10.2.0").Omits("10.3.0a")
		w.Line("wheels --undo").OK().Says("Done")
		w.installed(".venv").Prints("torch-" + nightly).Omits("10.2.0")

		// The nightly expires.
		w.index.Intercept(func(response http.ResponseWriter, request *http.Request) bool {
			if strings.HasPrefix(request.URL.Path, wheelindex.Nightly) {
				response.WriteHeader(http.StatusForbidden)
			}
			return strings.HasPrefix(request.URL.Path, wheelindex.Nightly)
		})
		w.Line("wheels torch").OK().Says("Keeping", "Done")
		w.Sh(". .venv/bin/activate; " + w.pip + " install -U torch")
		w.installed(".venv").Prints("torch-" + nightly)
	})
}

func TestWheelsStayForAPackageThatNeedsThem(t *testing.T) {
	t.Parallel()
	w := newPythonWorld(t, "uv", "gfx1100")
	w.index.Add(wheelindex.PyPI, wheelindex.Plain("xformers", "1.0", "torch==2.14.0"))
	w.Sh("rocmup wheels torch; uv pip install xformers").OK()
	w.index.Add(wheelindex.AMD, wheelRelease("10.3.0", "2.15.0", "0.30.0", "2.11.1", "gfx1100")...)
	w.Line("wheels torch").OK().Says("because xformers 1.0 requires torch==2.14.0").Omits("It replaces", "warning")
	w.Line("wheels torch==2.15 --dry-run").OK().Says("It replaces", "warning: xformers 1.0 requires torch==2.14.0")

	// The doctor completes what is there.
	w.Sh("uv pip uninstall xformers amd-torch-device-gfx1100; rocmup doctor --fix --python .venv").OK()
	w.installed(".venv").Prints("amd_torch_device_gfx1100-2.14.0").Omits("10.3.0")
	w.Line("wheels torch --dry-run").OK().Prints("==2.15.0+rocm10.3.0")
}

func TestWheelsAreCheckedWithASolver(t *testing.T) {
	t.Parallel()
	w := newPythonWorld(t, "uv", "gfx1201")
	w.With(testkit.SiteManifest(`[[wheels]]
		framework = "jax"
		rocm = "10.2.0"
		index = "https://stable.repo.amd.com/rocm/whl-next/"
		requirements = ["rocm[libraries,{devices}]==10.2.0", "jax_rocm10_plugin==0.10.2+rocm10.2.0", "jax_rocm10_pjrt==0.10.2+rocm10.2.0"]
		from_pypi = ["jax==0.10.2", "jaxlib==0.10.2"]
		targets = ["gfx1201"]`))
	w.Line("wheels jax").Exits(1).Says("No FFI handler registered").Omits("Done")
	w.Line("wheels jax==0.11").OK().Says("Done")
}

// realPoetry gives a conda prefix with poetry, and with a Python that is not the system's.
var realPoetry = testkit.Once("poetry", func(dir string) error {
	minor := "3.12"
	if _, err := os.Stat("/usr/bin/python" + minor); err == nil {
		minor = "3.13"
	}
	return runForFixture(condaCommand(filepath.Join(dir, "prefix"), dir, "poetry", "python="+minor))
})

func TestWheelsTakeAnotherPython(t *testing.T) {
	t.Parallel()
	testkit.Slow(t)
	w := newPythonWorld(t, "uv")
	other := strings.TrimSpace(w.Exec("sh", "-c", `ls "$0"/prefix/bin/python3.1[23]`, realPoetry(t)).OK().Stdout)
	series := strings.TrimPrefix(filepath.Base(other), "python")
	packages := wheelRelease("10.3.0", "2.15.0", "0.30.0", "2.11.1", "gfx1310")
	for i := range packages {
		if packages[i].Name == "torch" {
			packages[i].Python, _ = strconv.Atoi(series[2:])
		}
	}
	w.index.Add(wheelindex.AMD, packages...)
	w.Line("wheels torch --gpu gfx1310 --print").OK().Prints("uv venv --python " + series)
	w.Sh("PATH=${PATH%:*} rocmup wheels torch --gpu gfx1310").Exits(1).Says("there is no Python >="+series, "install uv")
	w.Sh("uv venv old; rocmup wheels torch --gpu gfx1310 --env old").Exits(1).Says("needs Python >="+series, "--env DIR")
	w.Line("wheels torch --gpu gfx1100 --env old --python "+series).Exits(1).Says("has Python", "not "+series)

	w.Env["PATH"] += ":" + filepath.Dir(other)
	w.Line("wheels torch --gpu gfx1310").OK().Says("gets Python " + series)
	w.Line("wheels torch --gpu gfx1100 --env named --python " + series).OK()
	w.Sh(".venv/bin/python -V; named/bin/python -V").OK().Prints("Python " + series).Omits("Python 3.11")
}

func TestWheelsArePinnedInAUVProject(t *testing.T) {
	t.Parallel()
	w := newPythonWorld(t, "uv", "gfx1100")
	w.index.Add(wheelindex.AMD, wheelRelease("10.3.0", "2.15.0", "0.30.0", "2.11.1", "gfx1100")...)
	w.Sh(`uv init --bare --name app; sed -i 's/>=3.11/>=3.9/' pyproject.toml; uv add --frozen kornia 'torch<2.15'; mkdir src`).OK()
	const versions = `uv run python -c 'import numpy, torch; print(torch.__version__, numpy.version)'`
	w.Sh("cd src; rocmup wheels torch").OK().Says("asks for torch<2.15", "pinned in "+w.Dir+"/pyproject.toml", "Done")
	w.Sh("uv sync --upgrade; " + versions).OK().Prints("2.14.0+rocm10.2.0 2.5.0")
	// Another member of the team has another GPU.
	w.Sh("rm -r .venv; rocmup wheels torch --gpu gfx1201; rm -r .venv; " + versions).OK().Says("--rocm latest").
		Prints("2.14.0+rocm10.2.0 2.5.0")
	w.installed(".venv").Prints("amd_torch_device_gfx110x", "amd_torch_device_gfx1201", "kornia")

	w.Sh("rocmup wheels torch --rocm latest && " + versions).OK().Prints("2.15.0+rocm10.3.0 2.5.0")
	w.Sh("rocmup wheels --undo && rocmup wheels jax && uv sync && " + versions).OK().Prints("2.14.0+rocm10.2.0")
	w.installed(".venv").Prints("jax_rocm10_plugin", "jaxlib-0.11.2").Omits("10.3.0")
	w.Sh("cat pyproject.toml; ls").OK().Prints("explicit = true").Omits("uv.toml", "10.3.0")

	w.Sh("uv add --frozen needs-newest").OK()
	before := w.Read("pyproject.toml")
	w.Line("wheels torch --rocm 6.4").Exits(1).Says("which is as it was")
	if after := w.Read("pyproject.toml"); after != before {
		t.Errorf("after a conflict, pyproject.toml is:\n%s", after)
	}
}

func TestWheelsReplaceTheCUDABuildOfAUVProject(t *testing.T) {
	t.Parallel()
	w := newPythonWorld(t, "uv", "gfx906")
	w.index.LinksAway = true
	const version = "uv run python -c 'import torch; print(torch.__version__)'"
	w.Sh("uv init --bare --name app; uv add torch; rocmup wheels torch; rm -r .venv/lib/*/*/torch*; " + version).OK().
		Says("torch>=2.15.0, which no ROCm build").Prints("2.9.1+rocm6.3")
	w.Sh("rocmup wheels --undo; " + version).OK().Prints("2.15.0")

	// A library that was merely cloned is not uv's.
	const library = "[project]\nname = \"lib\"\nversion = \"1\"\n[build-system]\nbuild-backend = \"hatchling.build\"\n"
	w.Write("lib/pyproject.toml", library)
	if w.Sh("cd lib; rocmup wheels torch").OK(); w.Read("lib/pyproject.toml") != library {
		t.Errorf("the library's file became:\n%s", w.Read("lib/pyproject.toml"))
	}
	w.Sh("rm -r .venv; rocmup wheels torch --env other --dry-run --json").OK().Prints(`"project": ""`)
	// A member of a workspace has the environment of its root.
	w.Sh("rm uv.lock; uv init --bare member; cd member; rocmup wheels torch --dry-run").OK().Prints(w.Dir + "/.venv")
}

func TestWheelsArePinnedInAPoetryProject(t *testing.T) {
	t.Parallel()
	testkit.Slow(t)
	w := newPythonWorld(t, "uv", "gfx1100")
	w.Sh(`mkdir tools; ln -s "` + realPoetry(t) + `/prefix/bin/poetry" tools`).OK()
	w.Env["PATH"] += ":" + w.Dir + "/tools"
	w.Write("pyproject.toml", fmt.Sprintf(`[project]
		name = "app"
		version = "1"
		requires-python = ">=3.9"
		dependencies = ["kornia", "torch (>=2.15.0,<3.0.0)"]
		[tool.poetry]
		package-mode = false
		[[tool.poetry.source]]
		name = "local"
		url = %q
		`, w.index.URL+wheelindex.PyPI))
	w.Sh("poetry install").OK().Prints("torch (2.15.0)")
	const versions = `poetry sync; poetry run python -c 'import numpy, torch; print(torch.__version__, numpy.version)'`
	w.Line("wheels torch --rocm 6.4").OK().Says("so poetry keeps them")
	w.Line("wheels torch --rocm latest").OK().Says("Done")
	w.Sh(versions+"; cat pyproject.toml; ls -A").OK().Prints("2.14.0+rocm10.2.0 2.5.0", "amd-torch-device-gfx110x").
		Omits("rocm6.4)", ".venv")
}
