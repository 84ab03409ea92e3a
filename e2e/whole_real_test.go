package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/kfdsim"
	"rocmup/testkit/realrocm"
)

// mappingSource launches a kernel, and prints its own memory map. It declares what it needs, to compile quickly.
const mappingSource = `struct dim3 { unsigned x, y, z; };
extern "C" {
int hipMalloc(void **, unsigned long), hipDeviceSynchronize(), hsa_init();
int __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = 0);
int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
int open(const char *, int), puts(const char *);
long read(int, void *, unsigned long), write(int, const void *, unsigned long);
}
__attribute__((global)) void mark(int *out) { *out = 1; }
int main() {
#ifdef WITH_HSA
  if (hsa_init()) return 1;
#endif
  void *out;
  if (hipMalloc(&out, 64)) return 1;
  mark<<<dim3{1, 1, 1}, dim3{1, 1, 1}>>>((int *)out);
  if (hipDeviceSynchronize()) return 1;
  char text[4096];
  for (long maps = open("/proc/self/maps", 0), size; (size = read(maps, text, sizeof text)) > 0;) write(1, text, size);
  puts("launched");
}
`

var mappedROCm = regexp.MustCompile(`(?m)(/\S+)/lib(amd|hsa|hip|roc|LLVM|clang)[^/\s]*$`)

// placesOfROCm lists the toolchains, or else the directories, from which a memory map has ROCm's libraries.
func placesOfROCm(w *testkit.World, memoryMap string) (places []string) {
	for _, match := range mappedROCm.FindAllStringSubmatch(memoryMap, -1) {
		place := match[1]
		if rest, inHome := strings.CutPrefix(place, w.InHome("trees")+"/"); inHome {
			tree, _, _ := strings.Cut(rest, "/")
			place = tree[:strings.LastIndex(tree, "-")]
		}
		places = append(places, place)
	}
	return slices.Compact(slices.Sorted(slices.Values(places)))
}

func TestAProgramHasAllOfItsROCmFromOnePlaceUnderEveryDefault(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	w := testkit.NewWorld(t, realrocm.Together.Installed)
	gpus := kfdsim.Attach(w, kfdsim.GPUs("gfx1030")...)
	w.Write("mapping.hip", mappingSource)
	newest := realrocm.Together.Toolchain(t)
	names := []string{"5.2.3-debian", "5.7.1-debian", newest}
	for _, name := range names {
		w.Sh(`eval "$(rocmup env ` + name + `)"; hipcc -nogpuinc mapping.hip -o hip-` + name + `
			hipcc -nogpuinc -DWITH_HSA mapping.hip -lhsa-runtime64 -o hsa-` + name).OK()
	}
	for _, current := range names {
		w.Do("use --force " + current)
		for _, builder := range names {
			// The two of ROCm 5 have one name for HIP, so a program follows the switch between them.
			follower := current
			if current == newest || builder == newest {
				follower = builder
			}
			for program, want := range map[string]string{"hip-" + builder: follower, "hsa-" + builder: builder} {
				result := realrocm.WantLaunch(w, gpus, `eval "$(rocmup env)"; ./`+program, "gfx1030")
				if got := placesOfROCm(w, result.Stdout); !slices.Equal(got, []string{want}) {
					t.Errorf("under %s, %s has its ROCm from %v, want %s", current, program, got, want)
				}
			}
		}
	}

	// Whoever names a toolchain gets that one, or is told why not.
	w.Line("run "+newest+" -- ./hip-5.7.1-debian").Exits(126).Says("has no libamdhip64.so.5", "build the program with it")
	result := realrocm.WantLaunch(w, gpus, "rocmup run 5.2 -- ./hsa-5.7.1-debian", "gfx1030")
	if got := placesOfROCm(w, result.Stdout); !slices.Equal(got, names[:1]) {
		t.Errorf("a program with an RPATH has its ROCm from %v", got)
	}
	w.Sh(`lib=$ROCMUP_HOME/toolchains/5.7.1-debian/lib/x86_64-linux-gnu; cc -shared -xc /dev/null -o $lib/librocblas.so
		rocmup run 5.7 -- hipcc -nogpuinc mapping.hip -Wl,--no-as-needed -L$lib -lrocblas -o blas; rocmup run 5.2 -- ./blas`).
		Exits(126).Says("rocmup install 5.2.3-debian --with rocblas")
	realrocm.WantLaunch(w, gpus, "rocmup run -- ./hip-5.7.1-debian", "gfx1030")
	w.Write("other/rocgdb", "#!/bin/sh\n")
	w.Sh("PATH=$PWD/other:$PATH rocmup run 5.7 -- rocgdb").Exits(127).Says("rocmup install 5.7.1-debian --with debugger")
}

func TestProgramsOfTheHostsROCmRunAsWithoutRocmup(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	testkit.NeedRoot(t, "mount a ROCm on /opt")
	testkit.NeedTools(t, "cc", "g++", "unshare")
	w := testkit.NewWorld(t, realrocm.Debian12.Installed)
	kfdsim.Attach(w, kfdsim.GPUs("gfx1030")...)
	w.Write("count.cpp", realrocm.CountSource)
	// Its HIP needs a function that the toolchain's HSA runtime lacks.
	w.Sh(`lib=opt/rocm/lib; mkdir -p $lib; shared() { cc -shared -fPIC -xc - -o $lib/$1 -Wl,-soname,$1 $2; }
		echo 'int hsa_of_the_host(void) { return 0; }' | shared libhsa-runtime64.so.1
		echo 'int hsa_of_the_host(void); int hip(void) { return hsa_of_the_host(); }' |
			shared libamdhip64.so.9 "-L$lib -l:libhsa-runtime64.so.1 -Wl,--enable-new-dtags,-rpath,/opt/rocm/lib"
		echo 'int hip(void); int main(void) { return hip(); }' |
			cc -xc - -L$lib -l:libamdhip64.so.9 -Wl,-rpath-link,$lib,--enable-new-dtags,-rpath,/opt/rocm/lib -o hosts
		ROCMUP_RUNPATH=0 rocmup run -- g++ -D__HIP_PLATFORM_AMD__ count.cpp -lamdhip64 -o prebuilt`).OK()
	w.Root = func(argv ...string) []string {
		return append([]string{"unshare", "--mount", "sh", "-ec", `mount --bind opt /opt; exec "$@"`, "sh"}, argv...)
	}
	w.Sh(`./hosts; rocmup run -- ./hosts; eval "$(rocmup env)"; ./hosts; ./prebuilt`).OK().Prints("devices: 1")
	w.Sh(`eval "$(rocmup env)"; rocmup doctor --no-probes`).OK().Omits("/views/")
	w.Sh(`eval "$(rocmup env)"; eval "$(rocmup env system)"; echo "[${LD_LIBRARY_PATH-}]"`).OK().Prints("[]")
}

func TestProgramsOfOtherBuildToolsStartWithNoVariable(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "meson", "llvm-strip")
	w := testkit.NewWorld(t, hipProjects, realrocm.Debian12.Installed)
	w.Write("mapping.hip", mappingSource)
	w.Write("plain.c", "int main(void) {}\n")
	w.Write("meson.build", `project('demo', 'cpp')
executable('by-meson', 'count.cpp', dependencies: dependency('hip', method: 'cmake', modules: ['hip::host']), install: true)
`)
	w.Sh(`rocmup run --opt-rocm -- sh -ec '/opt/rocm/bin/hipcc --offload-arch=gfx906 -nogpuinc mapping.hip -o by-hipcc
			g++ -D__HIP_PLATFORM_AMD__ -I/opt/rocm/include count.cpp -L/opt/rocm/lib -lamdhip64 -Wl,-rpath,/opt/rocm/lib -o by-gcc'
		cc plain.c -o outside; eval "$(rocmup env)"; cc plain.c -o inside; cmp inside outside
		g++ -D__HIP_PLATFORM_AMD__ count.cpp -lamdhip64 -o plain
		meson setup --prefix $PWD/installed meson; meson install -C meson`).OK()
	gpus := kfdsim.Attach(w, kfdsim.GPUs("gfx906")...)
	realrocm.WantLaunch(w, gpus, realrocm.Cron+"./by-hipcc", "gfx906")
	for _, program := range []string{"./by-gcc", "./plain", "installed/bin/by-meson"} {
		w.Sh(realrocm.Cron + program).OK().Prints("devices: 1")
	}

	// Copies of the libraries that rocmup has edited work when they are stripped.
	for _, tool := range []string{"strip", "objcopy", "llvm-strip"} {
		realrocm.WantLaunch(w, gpus, `lib=$ROCMUP_HOME/current/lib; mkdir `+tool+`
			for name in libamdhip64.so.5 libhsa-runtime64.so.1; do
				cat $lib/$name >`+tool+`/$name; `+tool+` `+tool+`/$name
			done
			LD_LIBRARY_PATH=$PWD/`+tool+`:$lib ./by-hipcc`, "gfx906").Prints(tool+"/libamdhip64", tool+"/libhsa-runtime64")
	}
}
