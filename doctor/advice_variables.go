package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"rocmup/doctor/gpucode"
)

// setting is a change to one variable.
type setting struct {
	name, value string
	unset       bool
}

// setFix keeps a variable with the toolchain where it can, because the next shell forgets an export.
func (f *facts) setFix(name, value string) string {
	return f.settingsFix([]setting{{name: name, value: value}})
}

func (f *facts) unsetFix(name string) string {
	return f.settingsFix([]setting{{name: name, unset: true}})
}

func (f *facts) settingsFix(settings []setting) (fix string) {
	if f.service != "" {
		return f.serviceFix(mapped(settings, func(s setting) string {
			if s.unset {
				return "UnsetEnvironment=" + s.name
			}
			return fmt.Sprintf("Environment=%s=%s", s.name, s.value)
		})...)
	}
	kept := f.keepCommands(settings)
	for _, s := range settings {
		line := fmt.Sprintf("export %s=%s", s.name, quote(s.value))
		if s.unset {
			line = "unset " + s.name
		}
		switch {
		case kept == "":
		case f.own.has(s.name):
			line += "  # and take it out of your shell's start-up files, whose value wins"
		default:
			line += forThisShell
		}
		fix = lines(fix, line)
	}
	return lines(kept, fix)
}

// keepCommands makes the settings last with the toolchain, if there is one and the program runs under it.
func (f *facts) keepCommands(settings []setting) (commands string) {
	if f.rocm == nil || f.rocm.isSystem() || f.rocm.staged || f.foreign {
		return ""
	}
	var set, unset []string
	for _, s := range settings {
		_, isKept := f.rocm.Settings[s.name]
		switch {
		case within(s.value, f.rocm.Prefix):
			return "" // A setting follows an update, and would then name the old toolchain.
		case !s.unset && f.rocm.CheckSetting(s.name, s.value) != nil:
			return ""
		case !s.unset:
			set = append(set, quote(s.name+"="+s.value))
		case isKept:
			unset = append(unset, s.name)
		}
	}
	command := func(verb string, words []string) string {
		if words == nil {
			return ""
		}
		return fmt.Sprintf("rocmup %s %s --for %s", verb, strings.Join(words, " "), quote(f.rocm.Name))
	}
	return lines(command("unset", unset), command("set", set))
}

// serviceFix adds lines to a systemd unit, in a drop-in whose name sorts last.
func (f *facts) serviceFix(settings ...string) string {
	dir := quote("/etc/systemd/system/" + f.service + ".service.d")
	return lines("sudo mkdir -p "+dir,
		fmt.Sprintf(`printf '%%s\n' '[Service]' %s | sudo tee -a %s/zz-rocm.conf`,
			strings.Join(mapped(settings, quote), " "), dir),
		"sudo systemctl daemon-reload && "+f.restartService())
}

func (f *facts) restartService() string {
	if f.service == "" {
		return ""
	}
	return "sudo systemctl restart " + quote(f.service)
}

// after returns the facts as they would be with the settings.
func (f *facts) after(settings []setting) *facts {
	changed := *f
	changed.applied = maps.Clone(f.applied)
	for _, s := range settings {
		if changed.applied[s.name] = s.value; s.unset {
			delete(changed.applied, s.name)
		}
	}
	changed.visible = changed.chosenBy(changed.hipVariable())
	return &changed
}

// settingsFor finds the fewest changes to the runtime's variables after which the GPUs are set up well and the goal
// is met. It tries each on the model of the runtime, so a fix never trades one finding for another. It prefers
// changes with which the examined program also runs.
func (f *facts) settingsFor(goal func(*facts) bool) ([]setting, bool) {
	var candidates [][]setting
	for _, visibility := range f.visibilityChoices() {
		for _, override := range f.overrideChoices() {
			candidates = append(candidates, slices.Concat(override, visibility))
		}
	}
	slices.SortStableFunc(candidates, func(a, b []setting) int { return cmp.Compare(len(a), len(b)) })
	candidates = filter(candidates, func(settings []setting) bool {
		changed := f.after(settings)
		// Taking away an override that the libraries need would only bring back the advice to set it.
		return len(settings) > 0 && changed.isSetUpWell() && goal(changed) && (changed.servesFirst() || !f.overrideHelps())
	})
	running := filter(candidates, func(settings []setting) bool { return f.after(settings).runsBinary() })
	served := filter(candidates, func(settings []setting) bool { return f.after(settings).servesFirst() })
	return first(slices.Concat(running, served, candidates))
}

func (f *facts) unsetting(names ...string) []setting {
	return mapped(filter(names, f.applied.has), func(name string) setting { return setting{name: name, unset: true} })
}

func (f *facts) visibilityChoices() [][]setting {
	choices := [][]setting{
		nil, f.unsetting(hipVisible), f.unsetting(rocrVisible), f.unsetting(hipVisible, cudaVisible),
		f.unsetting(rocrVisible, hipVisible, cudaVisible),
	}
	// All the cards come first, then each kind alone.
	groups := [][]node{filter(f.reachable, func(n node) bool { return !n.gpu.spec.Integrated && containsNode(f.visible, n) })}
	alike := func(a, b node) bool { return a.gpu.spec.Target == b.gpu.spec.Target }
	for _, n := range slices.CompactFunc(slices.Clone(f.reachable), alike) {
		groups = append(groups, filter(f.reachable, func(other node) bool { return alike(n, other) }))
	}
	for _, group := range groups {
		if len(group) > 0 && len(group) < len(f.reachable) {
			choices = append(choices, f.showing(group))
		}
	}
	return choices
}

// showing leaves only some GPUs visible. HIP's lists go, because they would count afresh among those.
func (f *facts) showing(nodes []node) []setting {
	return append([]setting{{name: rocrVisible, value: f.indices(nodes)}}, f.unsetting(hipVisible, cudaVisible)...)
}

// indices lists nodes as ROCR_VISIBLE_DEVICES counts them.
func (f *facts) indices(nodes []node) string {
	var indices []string
	for i, n := range f.reachable {
		if containsNode(nodes, n) {
			indices = append(indices, strconv.Itoa(i))
		}
	}
	return strings.Join(indices, ",")
}

func (f *facts) overrideChoices() [][]setting {
	perNode := filter(f.overrideVariables(), func(name string) bool { return name != overrideAll })
	choices := [][]setting{nil, f.unsetting(f.overrideVariables()...)}
	for _, g := range f.gpus {
		for _, value := range filter(f.overridesFor(g), func(value string) bool { return value != f.applied[overrideAll] }) {
			choices = append(choices, append([]setting{{name: overrideAll, value: value}}, f.unsetting(perNode...)...))
			if len(g.Nodes) > 0 && len(f.gpus) > 1 && f.hardware.Behaves("override-per-node", f.release) {
				choices = append(choices, []setting{{name: fmt.Sprintf("%s_%d", overrideAll, g.Nodes[0].Number), value: value}})
			}
		}
	}
	return choices
}

func (f *facts) overrideVariables() []string {
	return filter(slices.Sorted(maps.Keys(f.applied)), func(name string) bool {
		return name == overrideAll || strings.HasPrefix(name, overrideAll+"_")
	})
}

// isSetUpWell reports whether the variables leave a program some GPU, and draw no finding.
func (f *facts) isSetUpWell() bool {
	if len(f.reachable) > 0 && len(f.visible) == 0 || slices.ContainsFunc(f.overrideVariables(), f.isMalformed) {
		return false
	}
	if _, aborts := f.aborting(); aborts {
		return false
	}
	card := slices.ContainsFunc(f.reachable, func(n node) bool { return isUsableCard(n.gpu) && f.drives(n.gpu) })
	return !slices.ContainsFunc(f.inView(), func(g gpu) bool {
		return f.isWronglyOverridden(g) || card && g.spec.Integrated && f.isVisible(g)
	})
}

func (f *facts) servesFirst() bool {
	g, found := first(f.inUse())
	if len(f.visible) > 0 {
		g = f.visible[0].gpu
	}
	return !found || f.serves(f.target(g))
}

// overrideHelps reports whether an override is what makes the libraries work on a GPU.
func (f *facts) overrideHelps() bool {
	return slices.ContainsFunc(f.inUse(), func(g gpu) bool {
		return f.target(g) != g.spec.Target && !f.isWronglyOverridden(g) && !f.serves(g.spec.Target) && f.serves(f.target(g))
	})
}

// runsBinary reports whether the examined program has the code that it needs. Without one it is false.
func (f *facts) runsBinary() bool { return f.binary != nil && f.runsCode(f.binary.codes[0].Targets) }

func (f *facts) runsCode(ids []gpucode.TargetID) bool {
	return !slices.ContainsFunc(f.inView(), func(g gpu) bool { return f.needsCode(g) && !f.runsAny(g, ids) })
}

// variablesFix is the fix that settingsFor finds, else the fallback.
func (f *facts) variablesFix(goal func(*facts) bool, fallback string) string {
	if settings, found := f.settingsFor(goal); found {
		return f.settingsFix(settings)
	}
	return fallback
}

func anyway(*facts) bool { return true }
