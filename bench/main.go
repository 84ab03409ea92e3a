// Command bench measures rocmup beside its peers on Debian 12's real ROCm 5.2.3,
// and prints a Markdown table. docs/benchmarks.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

// benchmark gives one or more rows of the table.
type benchmark struct {
	name string
	run  func(*lab) ([]row, error)
}

var benchmarks = []benchmark{
	{"install", benchInstall},
	{"network", benchNetwork},
	{"shim", benchShim},
	{"switch", benchSwitch},
	{"doctor", benchDoctor},
	{"explain", benchExplain},
	{"memory", benchMemory},
	{"scale", benchScale},
	{"sharing", benchSharing},
	{"with", benchWith},
	{"history", benchHistory},
	{"crowded-shim", benchCrowdedShim},
	{"bundle", benchBundles},
}

func main() {
	log.SetFlags(0)
	if helper, ok := helpers[os.Args[0]]; ok {
		if err := helper(os.Args[1:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	var names []string
	for _, b := range benchmarks {
		names = append(names, b.name)
	}
	rows := flag.String("rows", strings.Join(names, ","), "the benchmarks to run")
	runs := flag.Int("runs", 3, "how often to repeat a measurement (one of milliseconds is repeated more often)")
	cache := flag.String("cache", "", "a `directory` that keeps the downloads from run to run")
	flag.Parse()
	chosen := strings.Split(*rows, ",")
	if *runs < 1 || flag.NArg() > 0 ||
		slices.ContainsFunc(chosen, func(name string) bool { return !slices.Contains(names, name) }) {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(chosen, *runs, *cache); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(chosen []string, runs int, cache string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l, err := newLab(ctx, runs, cache)
	if err != nil {
		return err
	}
	defer l.close()
	var table []row
	var failures []error
	for _, b := range benchmarks {
		if !slices.Contains(chosen, b.name) || ctx.Err() != nil {
			continue
		}
		log.Printf("measuring: %s", b.name)
		rows, err := b.run(l)
		table = append(table, rows...)
		if err != nil {
			failures = append(failures, fmt.Errorf("cannot measure %s: %w", b.name, err))
		}
	}
	printTable(os.Stdout, table)
	fmt.Printf("\n%s\n", l.conditions())
	return errors.Join(failures...)
}
