package settings

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	units "github.com/docker/go-units"

	"github.com/reprise-stream/reprise/internal/settings/keyname"
)

// A value reads, checks and prints one field of Settings.
type value struct {
	parse      func(text string) error
	check      func() error
	format     func() string
	isDuration bool
	isList     bool
}

// reading lets a word stand for another text.
func (v value) reading(word, as string) value {
	parse := v.parse
	v.parse = func(text string) error {
		if strings.EqualFold(text, word) {
			text = as
		}
		return parse(text)
	}
	return v
}

// bounded is a value from least to most. The kind says what to type.
func bounded[T cmp.Ordered](field *T, least, most T, kind string, parse func(string) (T, bool), format func(T) string) value {
	return value{
		parse: func(text string) error {
			var ok bool
			*field, ok = parse(text)
			if !ok {
				return fmt.Errorf("%.80q is not %s", text, kind)
			}
			return nil
		},
		check: func() error {
			if least <= *field && *field <= most {
				return nil
			}
			return fmt.Errorf("%s is outside the range from %s to %s", format(*field), format(least), format(most))
		},
		format: func() string { return format(*field) },
	}
}

func count(field *int, least, most int) value {
	return bounded(field, least, most, "a whole number", func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil
	}, strconv.Itoa)
}

func fraction(field *float64, least, most float64) value {
	return bounded(field, least, most, "a fraction such as 0.25 or 25%", func(text string) (float64, bool) {
		text, percent := strings.CutSuffix(text, "%")
		f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if percent {
			f /= 100
		}
		return f, err == nil
	}, func(f float64) string { return strconv.FormatFloat(f, 'g', -1, 64) })
}

func size(field *int64, least, most int64) value {
	return bounded(field, least, most, "a size such as 4096, 32KiB or 1.5GiB", parseSize, formatSize)
}

func duration(field *time.Duration, least, most time.Duration) value {
	v := bounded(field, least, most, "a duration with a unit, such as 250ms, 30s or 5m", parseDuration, formatDuration)
	v.isDuration = true
	return v
}

// parseSize takes every unit as a power of 1024, as Flink and the JVM do. The library
// knows neither the "16Mi" of Kubernetes nor the "512 bytes" of Flink.
func parseSize(text string) (int64, bool) {
	bytes, err := units.RAMInBytes(strings.NewReplacer("bytes", "b", "byte", "b", "ib", "b", "i", "b").Replace(strings.ToLower(text)))
	return bytes, err == nil
}

func formatSize(bytes int64) string {
	names := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for len(names) > 1 && bytes != 0 && bytes%1024 == 0 {
		bytes, names = bytes/1024, names[1:]
	}
	return strconv.FormatInt(bytes, 10) + names[0]
}

// parseDuration reads Go's "1h30m", and also "30 s", "10 min" and "2 days".
func parseDuration(text string) (time.Duration, bool) {
	unit := strings.TrimLeft(text, "+-.0123456789")
	number := strings.TrimSuffix(text, unit)
	unit = strings.ToLower(strings.TrimSpace(unit))
	times := time.Duration(1)
	switch unit {
	case "milli", "millis", "millisecond", "milliseconds":
		unit = "ms"
	case "sec", "secs", "second", "seconds":
		unit = "s"
	case "min", "mins", "minute", "minutes":
		unit = "m"
	case "hour", "hours":
		unit = "h"
	case "d", "day", "days":
		unit, times = "h", 24
	}
	d, err := time.ParseDuration(number + strings.ReplaceAll(unit, " ", ""))
	return d * times, err == nil && d.Abs() <= math.MaxInt64/times
}

// formatDuration writes 5m where Go writes 5m0s.
func formatDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func choice[T comparable](field *T, choices ...T) value {
	names := make([]string, len(choices))
	for i, c := range choices {
		names[i] = fmt.Sprint(c)
	}
	refuse := func(text string) error { return fmt.Errorf("%.80q is not one of %s", text, strings.Join(names, ", ")) }
	// EXACTLY_ONCE and in-memory are understood too.
	letters := func(name string) string { return strings.ReplaceAll(keyname.Fold(name), ".", "") }
	return value{
		parse: func(text string) error {
			i := slices.IndexFunc(names, func(name string) bool { return letters(name) == letters(text) })
			if i < 0 {
				return refuse(text)
			}
			*field = choices[i]
			return nil
		},
		check: func() error {
			if !slices.Contains(choices, *field) {
				return refuse(fmt.Sprint(*field))
			}
			return nil
		},
		format: func() string { return fmt.Sprint(*field) },
	}
}

func toggle(field *bool) value {
	return value{
		parse: func(text string) error {
			switch strings.ToLower(text) {
			case "true", "yes", "on", "1":
				*field = true
			case "false", "no", "off", "0":
				*field = false
			default:
				return fmt.Errorf("%.80q is neither true nor false", text)
			}
			return nil
		},
		check:  func() error { return nil },
		format: func() string { return strconv.FormatBool(*field) },
	}
}

const maxTextBytes = 4096

func text(field *string) value {
	return value{
		parse: func(text string) error {
			*field = text
			return nil
		},
		check: func() error {
			if len(*field) > maxTextBytes {
				return fmt.Errorf("the value is longer than %d bytes", maxTextBytes)
			}
			if strings.ContainsAny(*field, "\x00\r\n") {
				// It is not shown, as it may be a private key in place of its path.
				return errors.New("the value holds a line break or a zero byte")
			}
			return nil
		},
		format: func() string { return *field },
	}
}

func address(field *string, leastPort uint64) value {
	v := text(field)
	v.check = func() error {
		if *field == "" {
			return nil
		}
		host, port, err := net.SplitHostPort(*field)
		number, portErr := strconv.ParseUint(port, 10, 16)
		if err != nil || portErr != nil || number < leastPort || strings.ContainsAny(host, "/ \t\r\n") {
			return fmt.Errorf("%.80q is not an address such as 127.0.0.1:7400", *field)
		}
		return nil
	}
	return v
}

// addresses is a list of addresses that can be dialled.
func addresses(field *[]string) value {
	v := list(field)
	checkNames := v.check
	v.check = func() error {
		err := checkNames()
		for i := 0; i < len(*field) && err == nil; i++ {
			err = address(&(*field)[i], 1).check()
		}
		return err
	}
	return v
}

// list is a value of names between commas.
func list(field *[]string) value {
	return value{
		parse: func(text string) error {
			*field = nil
			for name := range strings.SplitSeq(text, ",") {
				name = strings.TrimSpace(name)
				if name != "" {
					*field = append(*field, name)
				}
			}
			return nil
		},
		check: func() error {
			if slices.Contains(*field, "") {
				return errors.New("one of the names is empty")
			}
			return nil
		},
		format: func() string { return strings.Join(*field, ",") },
		isList: true,
	}
}
