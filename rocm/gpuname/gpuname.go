// Package gpuname turns the names under which GPUs are sold into GPU targets. It stands apart from the manifest, which
// the shim cannot afford to load, so that a project's pin may name a product too.
package gpuname

import (
	_ "embed"
	"slices"
	"strings"

	"rocmup/rocm"
)

// Product is one name of a GPU.
type Product struct {
	Target rocm.Target
	Name   string
}

// maxWords is the length of "AMD Ryzen AI 9 HX PRO 370 w/ Radeon", after which the name of its GPU follows.
const maxWords = 9

// Leading finds the longest run of the first words that names a product, so that "7900 XT" is not read as "7900" and
// "XT". It can return two targets, because AMD sells two chips as the 840M.
func Leading(products []Product, words []string) (targets []rocm.Target, used int) {
	keys := make([]string, len(products))
	for i, product := range products {
		keys[i] = key(product.Name)
	}
	for used = min(len(words), maxWords); used > 0; used-- {
		wanted := key(strings.Join(words[:used], " "))
		for i, product := range products {
			if matches(keys[i], wanted) && !slices.Contains(targets, product.Target) {
				targets = append(targets, product.Target)
			}
		}
		if targets != nil {
			break
		}
	}
	return targets, used
}

// matches lets a processor's name go without "Ryzen", unless only a number is left: a 350 may be anything.
func matches(known, typed string) bool {
	return known == typed || known == "ryzen"+typed && strings.Trim(typed, "0123456789") != ""
}

// key leaves out what people may or may not type. It uses no regexp, whose tables would slow the start of every shim.
func key(name string) (key string) {
	name = " " + strings.ToLower(name)
	for _, brand := range []string{"(tm)", "(r)", " w/", "amd", "radeon", "instinct", "graphics", "firepro"} {
		name = strings.ReplaceAll(name, brand, " ")
	}
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }) {
		if !slices.Contains([]string{"ai", "pro", "with", "3", "5", "7", "9"}, word) {
			key += strings.TrimPrefix(word, "rx")
		}
	}
	return key
}

//go:embed products.txt
var builtIn string

// Resolve replaces each name of a built-in product among some words with its targets. Other words stay.
func Resolve(words []string) (resolved []string) {
	var products []Product
	for len(words) > 0 {
		var targets []rocm.Target
		used := 0
		if word := words[0]; !strings.HasPrefix(word, "gfx") && word != "auto" && word != string(rocm.AllGPUs) {
			if products == nil {
				products = BuiltIn()
			}
			targets, used = Leading(products, words)
		}
		for _, target := range targets {
			resolved = append(resolved, string(target))
		}
		if used == 0 {
			resolved, used = append(resolved, words[0]), 1
		}
		words = words[used:]
	}
	return resolved
}

// BuiltIn lists the products that rocmup knows without a site manifest.
func BuiltIn() (products []Product) {
	for line := range strings.Lines(builtIn) {
		if target, names, found := strings.Cut(strings.TrimSpace(line), ": "); found && !strings.HasPrefix(line, "#") {
			for name := range strings.SplitSeq(names, ", ") {
				products = append(products, Product{rocm.Target(target), name})
			}
		}
	}
	return products
}
