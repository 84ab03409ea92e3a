package recording

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rocmup/machine/host"
)

var (
	rocmVariable = regexp.MustCompile(`^((ROC[MR]?|HIP(CC)?|HSA|HCC|OCL|OPENCL|AMDGPU|MIOPEN|ROCBLAS|DEVICE_LIB)_\w+|` +
		`GPU_(DEVICE_ORDINAL|TARGETS)|CUDA_VISIBLE_DEVICES|PYTORCH_ROCM_ARCH|PATH|LD_(LIBRARY_PATH|PRELOAD)|CMAKE_PREFIX_PATH|` +
		`CPLUS_INCLUDE_PATH|GLIBC_TUNABLES|CONDA_PREFIX|VIRTUAL_ENV|container|HOME|LLVM_PATH|CPATH|DOCKER_CONTEXT)$`)
	markerVariable = regexp.MustCompile(
		`^(APPTAINER_CONTAINER|SINGULARITY_CONTAINER|KUBERNETES_SERVICE_HOST|SNAP_NAME|DOCKER_HOST)$`)
	secretName    = regexp.MustCompile(`(?i)pass(word|wd)?\b|token|secret|_key\b|credential`)
	credentials   = regexp.MustCompile(`(://)[^\s"]*[^/\s"]@`)
	comment       = regexp.MustCompile(`(?m)^[ \t]*(# |#deb|#baseurl|// ).*\n?`)
	secretSetting = regexp.MustCompile(`(?im)^.*(password|username|token|secret)\s*[="].*$`)
	secretQuery   = regexp.MustCompile(`(?i)([?&])((\w*(token|key|password|secret|auth|signature)\w*)=[^&\s"]*|[\w-]{24,}\b)`)
	gpuArgument   = regexp.MustCompile(`amdgpu|radeon|modeset|iommu|vfio|ttm`)
	devMount      = regexp.MustCompile(`^\w+ /dev `)
	serialNumber  = regexp.MustCompile(`(?m)^(unique_id|hive_id) +\d+`)
	uniqueID      = regexp.MustCompile(`(?m)^unique_id +(\d+)`)
	gpuUUID       = regexp.MustCompile(`(?i)GPU-[0-9a-f]+`)
	dpkgField     = regexp.MustCompile(`^((Package|Version|Status|Architecture|Provides):|\r?\n)`)
)

// scrub takes out all that is private, but for names in paths.
func (r *document) scrub(who identity) {
	r.scrubServices(who)
	uuids := map[string]int{}
	for _, path := range slices.Sorted(maps.Keys(r.Files)) {
		file := r.Files[path]
		switch {
		case path == "/proc/cmdline":
			file.Text = strings.Join(slices.DeleteFunc(strings.Fields(file.Text),
				func(word string) bool { return !gpuArgument.MatchString(word) }), " ")
		case strings.Contains(path, "/.docker/"):
			// The rest of the line may hold credentials.
			for prefix := range file.Mentions {
				file.Mentions[prefix] = []string{prefix}
			}
		case path == host.MountTable:
			file.Text, file.Data = keepLines(file.Text+string(file.Data), devMount), nil
		case path == host.DpkgStatus:
			file.Text, file.Data = keepLines(file.Text+string(file.Data), dpkgField), nil
		case strings.Contains(path, "/modprobe.d/"):
			file.Text, file.Data = keepLines(file.Text+string(file.Data), gpuArgument), nil
		case strings.Contains(path, "/kfd/"):
			file.Text = renumber(file.Text, uuids)
		case strings.Contains(path, "auth.conf"), strings.Contains(file.Text, "PRIVATE KEY"),
			strings.Contains(path, "/vars") && secretName.MatchString(path):
			file.Text, file.Data = "", nil
		case strings.HasPrefix(file.Text, "-----BEGIN PGP"):
			// As data, no line of it is taken for a path with a name in it.
			file.Text, file.Data = "", []byte(file.Text)
		case file.Data != nil && !isKeyring(file.Data):
			file.Text, file.Data = withoutSecrets(strings.ToValidUTF8(string(file.Data), "?")), nil
		default:
			file.Text = withoutSecrets(file.Text)
		}
		if file.Device != nil && who.isNamedIn(file.Device.Group) && file.Device.Group != "render" &&
			file.Device.Group != "video" {
			file.Device.Group = anonymous
		}
	}
	r.Variables = scrubEnviron(r.Variables, uuids)
}

// isKeyring knows OpenPGP's packets by their first bit, and GnuPG's keybox by its magic.
func isKeyring(data []byte) bool {
	return data[0]&0x80 != 0 && data[0] != 0xef || strings.Contains(string(data[:min(len(data), 16)]), "KBXf")
}

func withoutSecrets(text string) string {
	text = secretQuery.ReplaceAllString(credentials.ReplaceAllString(comment.ReplaceAllString(text, ""), "$1"), "$1")
	return secretSetting.ReplaceAllString(text, "")
}

func keepLines(text string, wanted *regexp.Regexp) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if wanted.MatchString(line) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// renumber gives a GPU a number in place of its serial, and notes the number under its UUID.
func renumber(properties string, uuids map[string]int) string {
	var serial string
	if match := uniqueID.FindStringSubmatch(properties); match != nil {
		id, _ := strconv.ParseUint(match[1], 10, 64) // A number that is too large counts as no serial.
		serial = host.Node{Properties: map[string]uint64{"unique_id": id}}.UUID()
	}
	properties = serialNumber.ReplaceAllString(properties, "$1 0")
	if serial == "" {
		return properties
	}
	if uuids[serial] == 0 {
		uuids[serial] = len(uuids) + 1
	}
	return strings.Replace(properties, "unique_id 0", fmt.Sprint("unique_id ", uuids[serial]), 1)
}

func scrubEnviron(environ []string, uuids map[string]int) (kept []string) {
	for _, entry := range environ {
		switch name, value, _ := strings.Cut(entry, "="); {
		case markerVariable.MatchString(name):
			kept = append(kept, name+"=yes")
		case rocmVariable.MatchString(name) && !secretName.MatchString(name):
			kept = append(kept, name+"="+gpuUUID.ReplaceAllStringFunc(withoutSecrets(value), func(prefix string) string {
				serials := slices.DeleteFunc(slices.Collect(maps.Keys(uuids)), func(serial string) bool {
					return !strings.HasPrefix(serial[4:], strings.ToLower(prefix[4:]))
				})
				if len(serials) != 1 {
					return "GPU-unknown"
				}
				return fmt.Sprintf("GPU-%016x", uuids[serials[0]])
			}))
		}
	}
	return kept
}
