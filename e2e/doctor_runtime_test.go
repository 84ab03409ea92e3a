package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rocmup/doctor"
	"rocmup/manifest"
	"rocmup/rocm"
	"rocmup/testkit"
	"rocmup/testkit/kfdsim"
	"rocmup/testkit/realrocm"
)

// launchCase is a machine, a user's variables and a program that was built for some GPU targets.
type launchCase struct {
	gpus      string
	variables []string
	builtFor  string
}

// knownLaunchCases hold the rules that are easy to get wrong. Random cases follow them.
var knownLaunchCases = []launchCase{
	{"gfx1036 gfx1030", []string{"HIP_VISIBLE_DEVICES=1"}, "gfx1030"},
	{"gfx1036 gfx1030", []string{"HIP_VISIBLE_DEVICES=0"}, "gfx1030"},
	{"gfx1030 gfx90c", nil, "gfx1030"},
	{"gfx1031", nil, "gfx1030"},
	{"gfx1032 gfx90c", []string{"HSA_OVERRIDE_GFX_VERSION=10.3.0"}, "gfx1032 gfx900"},
	{"gfx90c", nil, "gfx1032 gfx900"},
	{"gfx1030 gfx1151", nil, "gfx1030"},
	{"gfx1151 gfx1030", []string{"HIP_VISIBLE_DEVICES=1"}, "gfx1030"},
	{"gfx1030 gfx1201", []string{"HSA_OVERRIDE_GFX_VERSION=10.3.0", "HIP_VISIBLE_DEVICES=0"}, "gfx1030"},
	{"gfx906 gfx1030", []string{"HIP_VISIBLE_DEVICES=+1"}, "gfx1030"},
	{"gfx906 gfx1030", []string{"ROCR_VISIBLE_DEVICES=0x1"}, "gfx1030"},
	{"gfx906 gfx1030", []string{"HIP_VISIBLE_DEVICES=01"}, "gfx1030"},
	{"gfx906 gfx1030", []string{`HIP_VISIBLE_DEVICES="1"`}, "gfx1030"},
	{"gfx906 gfx1030", []string{"HIP_VISIBLE_DEVICES=0,0,1"}, "gfx906"},
	{"gfx906 gfx1030", []string{"HIP_VISIBLE_DEVICES=", "CUDA_VISIBLE_DEVICES=1"}, "gfx1030"},
	{"gfx906 gfx1030", []string{fmt.Sprintf("HIP_VISIBLE_DEVICES=GPU-%016x", kfdsim.UUID(1))}, "gfx1030"},
}

func randomLaunchCase(random *rand.Rand) launchCase {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var c launchCase
	for range 1 + random.IntN(3) {
		c.gpus += pick("gfx1030", "gfx1030", "gfx906", "gfx906", "gfx1032", "gfx1031", "gfx1036", "gfx90c", "gfx900", "gfx803",
			"gfx1012", "gfx1100", "gfx1103", "gfx1151", "gfx1201", "gfx90a", "gfx942") + " "
	}
	for i, name := range []string{"ROCR", "HIP", "CUDA"} {
		if random.IntN(3+2*i) == 0 {
			c.variables = append(c.variables, name+"_VISIBLE_DEVICES="+pick("0", "0", "1", "1", "2", "1,0", "0,1",
				"0,0,1", "0,7", "-1", "",
				"0x1", "+1", "01", " 0", "0, 1", `"0"`, "0,", "0,,1", "all", fmt.Sprintf("GPU-%016x", kfdsim.UUID(0))))
		}
	}
	if random.IntN(3) == 0 {
		c.variables = append(c.variables, "HSA_OVERRIDE_GFX_VERSION"+pick("", "", "", "_1")+"="+
			pick("10.3.0", "10.3.0", "10.3.0", "9.0.0", "9.0.6", "11.0.0", "10.3.9", "10.3", "gfx1030", "", " 10.3.0"))
	}
	c.builtFor = pick("gfx1030", "gfx906", "gfx1032 gfx900")
	return c
}

// launchLab runs programs and the doctor under one real build.
type launchLab struct {
	*testkit.World
	gpus     *kfdsim.Simulator
	hardware manifest.Hardware
	programs map[string]string
}

// program compiles each set of GPU targets once.
func (lab *launchLab) program(targets string) string {
	if lab.programs[targets] == "" {
		name := "./" + strings.ReplaceAll(targets, " ", "-")
		lab.Sh("hipcc kernel.hip -o " + name + " --offload-arch=" + strings.ReplaceAll(targets, " ", " --offload-arch=")).OK()
		lab.programs[targets] = name
	}
	return lab.programs[targets]
}

// try runs a program and the doctor after the lines of a shell script, and fails if they disagree.
func (lab *launchLab) try(setUp, builtFor string) (errors []doctor.Finding) {
	program := lab.program(builtFor)
	var report doctor.Report
	result := lab.Sh(fmt.Sprintf("eval \"$(rocmup env)\"\n{ :\n%s\n} >&2\n%s > output 2>&1 && echo LAUNCHED >&2\n"+
		"rocmup doctor --json --no-probes --binary %[2]s || :", setUp, program))
	result.OK().Decode(&report)
	launches := lab.gpus.TakeLaunches()
	// No instruction is executed, so code for another family would seem to run.
	launched := strings.Contains(result.Stderr, "LAUNCHED") && len(launches) == 1 && lab.canExecute(launches[0])
	if errors = doctor.Errors(report.Findings); launched != (len(errors) == 0) {
		lab.T.Errorf("%s with %q on %v:\nthe runtime made the launches %v and printed %.300q\nthe doctor found %v",
			program, setUp, report.GPUs, launches, lab.Read("output"), report.Findings)
		return nil
	}
	return errors
}

func (lab *launchLab) canExecute(launch kfdsim.Launch) bool {
	family := lab.hardware.GenericOf(launch.GPU)
	// RDNA 1 runs gfx1030 code that was built by 5.2.
	oldRDNA := family == "gfx10-1-generic" && launch.Code == "gfx1030" && strings.Contains(lab.Read("output"), "HIP 5.2")
	return launch.Code == launch.GPU || family != "" && family == lab.hardware.GenericOf(launch.Code) || oldRDNA
}

var offloadArch = regexp.MustCompile(`--offload-arch=(\w+)`)

// follow applies the doctor's first fix until the program launches. It stops at a fix that needs another release.
func (lab *launchLab) follow(c launchCase, mayCompile bool) {
	lab.gpus = kfdsim.Attach(lab.World, kfdsim.GPUs(targetsIn(c.gpus)...)...)
	// Most fixes also keep a variable with the toolchain, which must not reach the next case.
	var setUp string
	defer func() {
		if strings.Contains(setUp, "rocmup set") {
			lab.Sh("rocmup set | cut -d= -f1 | xargs -r rocmup unset").OK()
		}
	}()
	for _, variable := range c.variables {
		setUp += "export '" + variable + "'\n"
	}
	var fixed []string
	for errors := lab.try(setUp, c.builtFor); len(errors) > 0; errors = lab.try(setUp, c.builtFor) {
		finding := errors[0]
		// One fix of the variables and one rebuild must be enough.
		if slices.Contains(fixed, finding.Summary) || len(fixed) == 2 {
			lab.T.Errorf("%+v: after the fixes for %q there is still:\n%s", c, fixed, finding)
			return
		}
		fixed = append(fixed, finding.Summary)
		switch line, _, _ := strings.Cut(finding.Fix, "\n"); {
		case strings.HasPrefix(line, "rocmup install"):
			return
		case strings.HasPrefix(line, "hipcc "):
			flags := strings.Join(offloadArch.FindAllString(line, -1), " ")
			if c.builtFor = strings.ReplaceAll(flags, "--offload-arch=", ""); !mayCompile && lab.programs[c.builtFor] == "" {
				return
			}
		default:
			setUp += finding.Fix + "\neval \"$(rocmup env)\"\n" // An interactive shell does that by itself.
		}
	}
}

func targetsIn(names string) (targets []rocm.Target) {
	for name := range strings.FieldsSeq(names) {
		targets = append(targets, rocm.Target(name))
	}
	return targets
}

var (
	launchSeed  = flag.Uint64("launch-seed", 1, "the seed of the random cases in TestDoctorAgreesWithTheRuntime")
	launchCases = flag.Int("launch-cases", 8, "the number of those cases for each build")
)

// The doctor must find an error exactly when the real runtime fails to launch a program, and its fixes must work.
func TestDoctorAgreesWithTheRuntime(t *testing.T) {
	t.Parallel()
	known, err := manifest.Load()
	if err != nil {
		t.Fatal(err)
	}
	realrocm.ForEach(t, func(t *testing.T, build *realrocm.Build) {
		lab := &launchLab{World: testkit.NewWorld(t, build.Installed), hardware: known.Hardware, programs: map[string]string{}}
		lab.Write("kernel.hip", realrocm.KernelSource)
		for _, c := range knownLaunchCases {
			lab.follow(c, true)
		}
		random := rand.New(rand.NewPCG(*launchSeed, uint64(slices.Index(realrocm.All, build))))
		for range *launchCases {
			lab.follow(randomLaunchCase(random), false)
		}
	})
}

func TestProbesReadWhatTheRealProgramsPrint(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, realrocm.Debian12.Installed)
	kfdsim.Attach(w, kfdsim.GPUs("gfx1030")...)
	results := func(report doctor.Report) map[string]string {
		results := map[string]string{}
		for _, probe := range report.Probes {
			results[probe.Name] = probe.Result
		}
		return results
	}

	// rocminfo exits with 0 here.
	w.Env["ROCR_VISIBLE_DEVICES"] = "7"
	w.Sh("rocminfo").OK()
	if report, _ := diagnosis(w, "--probe-timeout", "2m"); results(report)["rocminfo"] != "ran, and found no GPU" {
		t.Errorf("got the probes %v", report.Probes)
	}

	// Each probe that names its target passes, but the user's plain hipcc builds for another GPU.
	delete(w.Env, "ROCR_VISIBLE_DEVICES")
	w.Env["HCC_AMDGPU_TARGET"] = "gfx906"
	w.Write("kernel.hip", realrocm.KernelSource)
	w.Sh("hipcc kernel.hip; ! ./a.out").OK()
	fix := needFinding(w, "error no-build-target", "--probe-timeout", "2m").Fix
	w.Sh(fix + "\nhipcc kernel.hip; ./a.out").OK().Prints("launched")
}
