package host

import (
	"path/filepath"
	"strings"

	"rocmup/rocm"
)

// VendorsDir is where OpenCL's loaders look unless a variable says otherwise.
const VendorsDir = rocm.OpenCLVendorsDir

// ICD is a file that registers an OpenCL platform.
type ICD struct {
	Path string
	// Library is a path or a soname. It is empty if the file is, or cannot be read.
	Library string
}

// IsAMD reports whether the platform is ROCm's, or that of AMD's older driver.
func (i ICD) IsAMD() bool { return i.mentions("amdocl") }

// IsMesa reports whether the platform is Clover or Rusticl.
func (i ICD) IsMesa() bool { return i.mentions("mesa") || i.mentions("rusticl") }

func (i ICD) mentions(word string) bool {
	return strings.Contains(strings.ToLower(filepath.Base(i.Library)+" "+filepath.Base(i.Path)), word)
}

// ICDs lists the machine's own ICD files.
func (m *Machine) ICDs() []ICD { return m.ICDsIn(VendorsDir) }

// ICDsIn lists the ICD files in a directory.
func (m *Machine) ICDsIn(dir string) (icds []ICD) {
	for _, path := range m.Find(dir, "*.icd") {
		icds = append(icds, m.ReadICD(path))
	}
	return icds
}

// ReadICD reads one ICD file.
func (m *Machine) ReadICD(path string) ICD {
	library, _, _ := strings.Cut(m.Value(path), "\n")
	return ICD{Path: path, Library: strings.TrimSpace(library)}
}

// OtherVendorICDs maps the names of the ICD files for other vendors' hardware to their contents.
func (m *Machine) OtherVendorICDs() map[string]string {
	files := map[string]string{}
	for _, icd := range m.ICDs() {
		if rocm.IsOtherVendorsICD(icd.Path, icd.Library) {
			files[filepath.Base(icd.Path)] = icd.Library + "\n"
		}
	}
	return files
}
