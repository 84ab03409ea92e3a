package wheelindex

import (
	"embed"
	"fmt"
	"strings"
)

//go:embed modules
var modules embed.FS

func module(name string) string {
	text, _ := modules.ReadFile("modules/" + name)
	return string(text)
}

// Torch is a stand-in for PyTorch. Each of cuda, hip and rocm is a version, or empty.
func Torch(version, cuda, hip, rocm string, requires ...string) Package {
	text := fmt.Sprintf("from typing import Optional\n__version__ = '%s'\n", version)
	for _, field := range [][2]string{{"cuda", cuda}, {"hip", hip}, {"rocm", rocm}} {
		text += strings.Replace(fmt.Sprintf("%s: Optional[str] = '%s'\n", field[0], field[1]), "''", "None", 1)
	}
	return Package{Name: "torch", Version: version, Requires: requires,
		Files: Files{"torch/__init__.py": module("torch.py"), "torch/gpus.py": module("gpus.py"), "torch/version.py": text}}
}

// Plain is a package with one module, named as the package is.
func Plain(name, version string, requires ...string) Package {
	return Package{Name: name, Version: version, Requires: requires,
		Files: Files{strings.ReplaceAll(name, "-", "_") + "/__init__.py": "version = '" + version + "'\n"}}
}

func triton(name, version string) Package {
	return Package{Name: name, Version: version,
		Files: Files{"triton/__init__.py": "source = '" + name + " " + version + "'\n"}}
}

func forDevice(requirement, gpu string) string {
	return requirement + `; extra == "device-` + gpu + `"`
}

// SDK is ROCm as AMD's wheels.
func SDK(release string, gpus ...string) []Package {
	meta := Plain("rocm", release, "rocm-sdk-core=="+release, "rocm-sdk-libraries=="+release+`; extra == "libraries"`)
	meta.Source = true
	packages := []Package{
		{Name: "rocm-sdk-core", Version: release,
			Files: Files{"_rocm_sdk_core/lib/libamdhip64.so.7": "", "_rocm_sdk_core/lib/librocdxg.so.1": ""}},
		{Name: "rocm-sdk-devel", Version: release},
		{Name: "rocm-sdk-libraries", Version: release, Files: Files{"_rocm_sdk_libraries/lib/librocblas.so.5": ""}},
	}
	for _, gpu := range gpus {
		meta.Requires = append(meta.Requires, forDevice("rocm-sdk-device-"+gpu+"=="+release, gpu))
		packages = append(packages, Package{Name: "rocm-sdk-device-" + gpu, Version: release,
			Files: Files{"_rocm_sdk_libraries/.kpack/blas_lib_" + gpu + ".kpack": ""}})
	}
	return append(packages, meta)
}

// SplitTorch is AMD's PyTorch for a release, without the SDK. The versions have no label.
func SplitTorch(release, torchVersion, visionVersion, audioVersion string, gpus ...string) []Package {
	label := "+rocm" + release
	torchVersion, visionVersion = torchVersion+label, visionVersion+label
	torch := Torch(torchVersion, "", "7.17.26333", release, "rocm[libraries]=="+release, "triton==3.8.0"+label)
	torch.Files["torch/_rocm_init.py"], torch.RequiresPython = "", ">=3.10,<3.15"
	vision := Plain("torchvision", visionVersion, "torch", "numpy")
	packages := []Package{Plain("torchaudio", audioVersion+label), triton("triton", "3.8.0"+label)}
	for _, gpu := range gpus {
		own := Package{Name: "amd-torch-device-" + gpu, Version: torchVersion,
			Requires: []string{"rocm-sdk-device-" + gpu + "==" + release},
			Files:    Files{"torch/.kpack/torch_" + gpu + ".kpack": ""}}
		ofVision := Package{Name: "amd-torchvision-device-" + gpu, Version: visionVersion}
		torch.Requires = append(torch.Requires, forDevice(own.Name+"=="+torchVersion, gpu))
		vision.Requires = append(vision.Requires, forDevice(ofVision.Name+"=="+visionVersion, gpu))
		packages = append(packages, own, ofVision)
		if gpu == "gfx1100" {
			attention := Package{Name: "amd-torch-device-gfx110x", Version: torchVersion,
				Files: Files{"torch/lib/aotriton.images/amd-gfx110x/flash": ""}}
			torch.Requires = append(torch.Requires, forDevice(attention.Name+"=="+torchVersion, gpu))
			packages = append(packages, attention)
		}
	}
	return append(packages, torch, vision)
}

// BundledTorch is PyTorch 2.9.1 as its own index has it for a series of ROCm.
func BundledTorch(series string, gpus ...string) []Package {
	label := "+rocm" + series
	torch := Torch("2.9.1"+label, "", series+".42134-a9a80e791", "", "pytorch-triton-rocm==3.5.1")
	torch.Files["torch/lib/libamdhip64.so"], torch.Files["torch/lib/libhsa-runtime64.so"] = "", ""
	for _, gpu := range gpus {
		torch.Files["torch/lib/rocblas/library/TensileLibrary_lazy_"+gpu+".dat"] = ""
	}
	return []Package{torch, triton("pytorch-triton-rocm", "3.5.1"),
		Plain("torchvision", "0.24.1"+label, "torch==2.9.1", "numpy"), Plain("torchaudio", "2.9.1"+label, "torch==2.9.1")}
}

// JAXPlugin is the two wheels of AMD's plugin for ROCm 10.
func JAXPlugin(version, release string) []Package {
	version += "+rocm" + release
	return []Package{Plain("jax-rocm10-plugin", version),
		{Name: "jax-rocm10-pjrt", Version: version, Files: Files{"jax_plugins/xla_rocm10/xla_rocm_plugin.so": ""}}}
}

// JAX is a stand-in for what PyPI has of it.
func JAX(version string) []Package {
	return []Package{Plain("jaxlib", version), {Name: "jax", Version: version, Requires: []string{"jaxlib==" + version},
		Files: Files{
			"jax/__init__.py": module("jax.py"), "jax/gpus.py": module("gpus.py"),
			"jax/numpy.py": module("numpy.py"),
		}}}
}

// CUDATorch is PyPI's PyTorch, which is newer than any ROCm build.
func CUDATorch() []Package {
	return []Package{Torch("2.15.0", "13.0", "", "", "triton==3.9.0"), triton("triton", "3.9.0"),
		Plain("torchvision", "0.30.0", "torch==2.15.0")}
}

// Tool is a package with a command of its name, which prints the version of torch that it got.
func Tool(name string, requires ...string) Package {
	return Package{Name: name, Version: "1.0", Requires: requires, Files: Files{
		name + ".py":                             "def main():\n    import torch\n    print(torch.__version__)\n",
		name + "-1.0.dist-info/entry_points.txt": "[console_scripts]\n" + name + " = " + name + ":main\n"}}
}
