package nexgen

import (
	"fmt"
	"math"
	"math/bits"
	"strings"
)

// random is the wyrand generator, which costs nothing to seed for each event.
type random uint64

// streamOf numbers the streams of a seed, so that the next stream's number is one more.
func streamOf(seed, stream uint64) random { return random(seed*0x9E3779B97F4A7C15 + stream) }

// start returns the generator of a stream.
func (r random) start() random { return random(r.ahead(1)) }

const randomStep = 0xA0761D6478BD642F

// ahead returns what the n-th call of next would.
func (r random) ahead(n random) uniform {
	r += n * randomStep
	high, low := bits.Mul64(uint64(r), uint64(r)^0xE7037ED1A0B428DB)
	return uniform(high ^ low)
}

func (r *random) next() uniform {
	*r += randomStep
	return r.ahead(0)
}

func (r *random) below(n int) int { return r.next().below(n) }

// A uniform is 64 random bits.
type uniform uint64

func (u uniform) below(n int) int {
	high, _ := bits.Mul64(uint64(u), uint64(n))
	return int(high)
}

// either returns a if i is below the limit, and else b. It takes no branch, which a
// processor would guess wrongly half the time.
func either(i, limit, a, b int) int { return b ^ (a^b)&((i-limit)>>63) }

// between includes both ends.
func (r *random) between(low, high int64) int64 { return low + int64(r.below(int(high-low+1))) }

func (r *random) pick(choices []string) string { return choices[r.below(len(choices))] }

// cut returns a random stretch of text.
func (r *random) cut(text string, length int) string {
	return stretch(text, r.below(len(text)-length), length)
}

const (
	namedChannels    = 4
	numberedChannels = 10_000
	channelBytes     = 96
	priceBits        = 9
	textBytes        = 32 << 10
	// variety is the number of e-mail addresses, and of credit cards.
	variety, emailBytes, cardBytes = 4096, 16, 19
)

// material is all the text that events are made of. Events only point into it,
// so making one allocates and copies nothing.
type material struct {
	prose, filler         string
	names, cities, states []string
	// These have each channel's name and URL, each address and each card in so many bytes. Only
	// their lengths are looked up, which keeps the generator from crowding the engine out of the caches.
	channelText, emailText, cardText string
	channels                         [namedChannels + numberedChannels]channelLengths
	emails                           [variety]uint8
	// spaces has a bit for each byte of prose, for the same reason.
	spaces [textBytes / 64]uint64
	// priceFactors[i][d] is what digit i of a price's exponent contributes.
	priceFactors [3][1 << priceBits]float64
}

type channelLengths struct{ name, url uint8 }

func newMaterial(seed uint64) *material {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	r := streamOf(seed, math.MaxUint64).start()
	m := &material{
		prose:  r.spell(strings.Repeat(letters, 6)+strings.Repeat(" ", 13), textBytes),
		filler: r.spell(letters+"HIJKLMNOPQRSTUVWXYZ[\\]^_`", textBytes),
		cities: strings.Split("Phoenix,Los Angeles,San Francisco,Boise,Portland,Bend,Redmond,Seattle,Kent,Cheyenne", ","),
		states: strings.Fields("AZ CA ID OR WA WY"),
	}
	for at, letter := range m.prose {
		if letter == ' ' {
			m.spaces[at/64] |= 1 << (at % 64)
		}
	}
	for _, first := range strings.Fields("Peter Paul Luke John Saul Vicky Kate Julie Sarah Deiter Walter") {
		for _, last := range strings.Fields("Shultz Abrams Spencer White Bartels Walton Smith Jones Noris") {
			m.names = append(m.names, first+" "+last)
		}
	}
	m.addAccounts(&r)
	m.addChannels(&r)
	m.addPriceFactors()
	return m
}

func (m *material) addAccounts(r *random) {
	var emails, cards strings.Builder
	for i := range m.emails {
		digits := r.spell("0123456789", 16)
		cards.WriteString(digits[:4] + " " + digits[4:8] + " " + digits[8:12] + " " + digits[12:])
		email := m.text(r, 7) + "@" + m.text(r, 5) + ".com"
		m.emails[i] = uint8(len(email))
		fmt.Fprintf(&emails, "%-*s", emailBytes, email)
	}
	m.emailText, m.cardText = emails.String(), cards.String()
}

func (m *material) email(i int) string { return stretch(m.emailText, i*emailBytes, int(m.emails[i])) }

func (m *material) card(i int) string { return stretch(m.cardText, i*cardBytes, cardBytes) }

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
	for digit := range m.priceFactors[0] {
		m.priceFactors[0][digit] *= 100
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
	var text strings.Builder
	text.Grow(len(m.channels) * channelBytes)
	add := func(name, url string) {
		m.channels[text.Len()/channelBytes] = channelLengths{uint8(len(name)), uint8(len(url))}
		fmt.Fprintf(&text, "%-*s", channelBytes, name+url)
	}
	for _, name := range [namedChannels]string{"Google", "Facebook", "Baidu", "Apple"} {
		add(name, url())
	}
	for number := range uint32(numberedChannels) {
		address := url()
		if id := int32(bits.Reverse32(number)); r.below(10) > 0 {
			address += fmt.Sprint("&channel_id=", max(id, -id)) // Channel 1 overflows, as in the original.
		}
		add(fmt.Sprint("channel-", number), address)
	}
	m.channelText = text.String()
}

// drawChannel gives a named channel half of the time.
func drawChannel(u uniform) int {
	i := u.below(2 * numberedChannels)
	return either(i, numberedChannels, namedChannels+i, i&(namedChannels-1))
}

func (m *material) channel(i int) (name, url string) {
	from, nameBytes := i*channelBytes, int(m.channels[i].name)
	return stretch(m.channelText, from, nameBytes), stretch(m.channelText, from+nameBytes, int(m.channels[i].url))
}

// price is log-uniform from 100 to 100,000,000.
func (m *material) price(u uniform) int64 {
	const mask = 1<<priceBits - 1
	price := m.priceFactors[0][u&mask] * m.priceFactors[1][u>>priceBits&mask] * m.priceFactors[2][u>>(2*priceBits)&mask]
	return int64(float64(price) + 0.5)
}

// text returns words of fewer than limit characters in all.
func (m *material) text(r *random, limit int) string {
	length := 3 + r.below(limit-3)
	from := r.below(textBytes - length)
	to := from + length
	for from < to && m.isSpace(from) {
		from++
	}
	for from < to && m.isSpace(to-1) {
		to--
	}
	return stretch(m.prose, from, to-from)
}

func (m *material) isSpace(at int) bool { return m.spaces[uint(at)/64]>>(uint(at)%64)&1 != 0 }

// padding returns filler whose length is within a fifth of the nominal one.
func (m *material) padding(size, place uniform, nominal int) string {
	spread := (nominal + 2) / 5
	length := nominal - spread + size.below(2*spread)
	return stretch(m.filler, place.below(textBytes-length), length)
}
