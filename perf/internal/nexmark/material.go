package nexmark

import (
	"fmt"
	"math"
	"math/bits"
	"strings"
)

// random is the wyrand generator, which costs nothing to seed for each event.
type random uint64

func newRandom(seed, stream uint64) random {
	r := random(seed*0x9E3779B97F4A7C15 + stream)
	return random(r.next())
}

func (r *random) next() uint64 {
	*r += 0xA0761D6478BD642F
	high, low := bits.Mul64(uint64(*r), uint64(*r)^0xE7037ED1A0B428DB)
	return high ^ low
}

func (r *random) below(n int) int {
	high, _ := bits.Mul64(r.next(), uint64(n))
	return int(high)
}

// between includes both ends.
func (r *random) between(low, high int64) int64 { return low + int64(r.below(int(high-low+1))) }

func (r *random) pick(choices []string) string { return choices[r.below(len(choices))] }

// cut returns a random stretch of text.
func (r *random) cut(text string, length int) string {
	return text[r.below(len(text)-length):][:length]
}

const (
	namedChannels    = 4
	numberedChannels = 10_000
	priceBits        = 9
)

// material is all the text that events are made of. Events only point into it,
// so making one allocates and copies nothing.
type material struct {
	prose, filler                        string
	names, emails, cards, cities, states []string
	channels                             []channel
	// priceFactors[i][d] is what digit i of a price's exponent contributes.
	priceFactors [3][1 << priceBits]float64
}

type channel struct{ name, url string }

func newMaterial(seed uint64) *material {
	const letters, textBytes, variety = "abcdefghijklmnopqrstuvwxyz", 32 << 10, 4096
	r := newRandom(seed, math.MaxUint64)
	m := &material{
		prose:  r.spell(strings.Repeat(letters, 6)+strings.Repeat(" ", 13), textBytes),
		filler: r.spell(letters+"HIJKLMNOPQRSTUVWXYZ[\\]^_`", textBytes),
		cities: strings.Split("Phoenix,Los Angeles,San Francisco,Boise,Portland,Bend,Redmond,Seattle,Kent,Cheyenne", ","),
		states: strings.Fields("AZ CA ID OR WA WY"),
	}
	for _, first := range strings.Fields("Peter Paul Luke John Saul Vicky Kate Julie Sarah Deiter Walter") {
		for _, last := range strings.Fields("Shultz Abrams Spencer White Bartels Walton Smith Jones Noris") {
			m.names = append(m.names, first+" "+last)
		}
	}
	for range variety {
		digits := r.spell("0123456789", 16)
		m.cards = append(m.cards, digits[:4]+" "+digits[4:8]+" "+digits[8:12]+" "+digits[12:])
		m.emails = append(m.emails, m.text(&r, 7)+"@"+m.text(&r, 5)+".com")
	}
	m.addChannels(&r)
	m.addPriceFactors()
	return m
}

// addPriceFactors takes only square roots and products. Unlike powers, those are
// rounded alike on every machine and in every language.
func (m *material) addPriceFactors() {
	root := 1e6
	for i := range m.priceFactors {
		factors := &m.priceFactors[i]
		for digit := range factors {
			factors[digit] = 1
		}
		for bit := priceBits - 1; bit >= 0; bit-- {
			root = math.Sqrt(root)
			for digit := range factors {
				if digit>>bit&1 == 1 {
					factors[digit] *= root
				}
			}
		}
	}
}

func (r *random) spell(alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[r.below(len(alphabet))]
	}
	return string(text)
}

func (m *material) addChannels(r *random) {
	dir := func() string { return strings.ReplaceAll(r.cut(m.prose, 3+r.below(2)), " ", "_") }
	url := func() string {
		return "https://www.nexmark.com/" + dir() + "/" + dir() + "/" + dir() + "/item.htm?query=1"
	}
	for _, name := range [namedChannels]string{"Google", "Facebook", "Baidu", "Apple"} {
		m.channels = append(m.channels, channel{name, url()})
	}
	for number := range uint32(numberedChannels) {
		c := channel{fmt.Sprint("channel-", number), url()}
		if id := int32(bits.Reverse32(number)); r.below(10) > 0 {
			c.url += fmt.Sprint("&channel_id=", max(id, -id)) // Channel 1 overflows, as in the original.
		}
		m.channels = append(m.channels, c)
	}
}

func (m *material) channel(r *random) (name, url string) {
	i := r.below(2 * numberedChannels)
	if i >= numberedChannels {
		i = i%namedChannels - namedChannels
	}
	c := &m.channels[namedChannels+i]
	return c.name, c.url
}

// price is log-uniform from 100 to 100,000,000.
func (m *material) price(r *random) int64 {
	const mask = 1<<priceBits - 1
	u := r.next()
	price := 100 * m.priceFactors[0][u&mask] * m.priceFactors[1][u>>priceBits&mask] * m.priceFactors[2][u>>(2*priceBits)&mask]
	return int64(float64(price) + 0.5)
}

// text returns words of fewer than limit characters in all.
func (m *material) text(r *random, limit int) string {
	return strings.Trim(r.cut(m.prose, 3+r.below(limit-3)), " ")
}

// padding returns filler whose length is within a fifth of the nominal one.
func (m *material) padding(r *random, nominal int) string {
	spread := (nominal + 2) / 5
	return r.cut(m.filler, nominal-spread+r.below(2*spread))
}
