package e2e

import (
	"testing"

	"rocmup/testkit/journey"
)

// To regenerate the transcripts: go test ./e2e -run TestJourneys -update
func TestJourneys(t *testing.T) {
	t.Parallel()
	journey.Run(t, "testdata/journeys")
}
