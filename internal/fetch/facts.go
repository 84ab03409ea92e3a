package fetch

import "rocmup/internal/checksum"

// Remember keeps a small record of what a server has said, under a name. It goes where downloads go.
func (c *Client) Remember(name string, data []byte) error {
	return c.remember(notes, factKey(name), data)
}

// Recall returns the newest record of that name. It asks no server, and writes nothing.
func (c *Client) Recall(name string) (data []byte, found bool) { return c.recall(notes, factKey(name)) }

func factKey(name string) string { return checksum.Of([]byte(name)) + ".fact" }
