// Package e2e tests the real binaries, as their users run them.
package e2e

import (
	"testing"

	"rocmup/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
