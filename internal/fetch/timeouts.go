package fetch

import (
	"fmt"
	"strings"
	"time"
)

// Timeouts are the limits on waiting for a server. Zero means the default.
type Timeouts struct {
	// Connect limits the wait for a connection, and Stall the silence within a request.
	Connect Duration `toml:"connect"`
	Stall   Duration `toml:"stall"`
	// Retry is how long a busy server is tried again.
	Retry Duration `toml:"retry"`
}

// Duration is a positive length of time, written as 90s or 5m, or as a number of seconds.
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	typed := strings.ToLower(strings.Join(strings.Fields(string(text)), ""))
	if strings.Trim(typed, "0123456789.") == "" {
		typed += "s"
	}
	length, err := time.ParseDuration(typed)
	if err != nil || length <= 0 {
		return fmt.Errorf("%q is not a length of time above zero, such as 90s or 5m", text)
	}
	*d = Duration(length)
	return nil
}
