package doctor

import (
	"context"

	"rocmup/internal/host"
	"rocmup/internal/toolchain"
	"rocmup/internal/version"
)

// Record returns a recording of the request's machine, which host.Open reads.
// It holds all that the checks read, and what a plan for that machine needs.
func Record(ctx context.Context, request Request) ([]byte, error) {
	recorder := request.Machine.Record()
	request.Machine, request.ProbeTimeout = recorder.Machine, 0
	if _, err := Examine(ctx, request); err != nil {
		return nil, err
	}
	// Whoever reads the recording may have no toolchain, and then sees the machine's own.
	request.Toolchain, request.Release = toolchain.Toolchain{}, version.Version{}
	if _, err := Examine(ctx, request); err != nil {
		return nil, err
	}
	for _, entry := range request.Manifest.HostPackages {
		entry.On(recorder.Machine)
	}
	readPackageSources(recorder.Machine)
	return recorder.Finish()
}

func readPackageSources(machine *host.Machine) {
	machine.AptSettings()
	machine.RPMProxy()
	machine.AptKeys(host.AptSource{SignedBy: machine.AptDistroKeyrings()})
	for _, source := range machine.AptSources() {
		machine.AptKeys(source)
		machine.AptMirrorList(source.URI)
	}
	for _, repository := range machine.RPMRepositories() {
		for _, key := range repository.Keys {
			machine.Value(key) // A URL is no file, and leaves nothing in the recording.
		}
	}
}
