package main

//go:generate go run -tags reference . write-reference ../../docs/commands.md
