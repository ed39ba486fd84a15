package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// A UsageError is a mistake on the command line.
type UsageError struct{ error }

// Usagef formats a [UsageError].
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// NewFlags returns the flags of a command, to be parsed with Parse.
func NewFlags(command string) *flag.FlagSet {
	flags := flag.NewFlagSet("perf "+command, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags
}

// oneDash finds where package flag spells a flag with a single dash.
var oneDash = regexp.MustCompile(`(flag|defined:|argument:|for) -\b`)

// Parse returns flag.ErrHelp after it has printed the help that was asked for.
func Parse(flags *flag.FlagSet, args []string) error {
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		printFlags(flags)
		return err
	case err != nil:
		return Usagef("%s; see %s --help", oneDash.ReplaceAllString(err.Error(), "$1 --"), flags.Name())
	case flags.NArg() > 0:
		return Usagef("%q is not a flag; see %s --help", flags.Arg(0), flags.Name())
	}
	return nil
}

func printFlags(flags *flag.FlagSet) {
	fmt.Printf("usage: %s [FLAGS]\n\n", flags.Name())
	flags.VisitAll(func(f *flag.Flag) {
		value, usage := flag.UnquoteUsage(f)
		switch f.DefValue {
		case "", "0", "0s", "false":
		default:
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Printf("  %-24s%s\n", "--"+f.Name+" "+value, usage)
	})
}

// Given reports whether a flag was on the command line.
func Given(flags *flag.FlagSet, name string) (found bool) {
	flags.Visit(func(f *flag.Flag) { found = found || f.Name == name })
	return found
}

// Repeated is a flag that may be given many times.
type Repeated []string

func (r *Repeated) String() string { return strings.Join(*r, " ") }

// Set implements flag.Value.
func (r *Repeated) Set(value string) error {
	*r = append(*r, value)
	return nil
}
