package manifest

// Hardware is what is known of GPUs and their driver. In each list the first match wins.
type Hardware struct {
	GPUs []GPU `toml:"gpu"`
}
