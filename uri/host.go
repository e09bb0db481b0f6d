package uri

import (
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const (
	// Punycode takes quadratic time, and DNS stops at 253 bytes.
	maxInternationalHost = 4096

	forbiddenInHost = "\x00\t\n\r #/:<>?@[\\]^|"
)

var international = sync.OnceValue(func() *idna.Profile {
	return idna.New(idna.MapForLookup(), idna.BidiRule(), idna.Transitional(false),
		idna.StrictDomainName(false), idna.CheckHyphens(false), idna.CheckJoiners(true))
})

// host returns a host's normal form.
func (b *builder) host(text string) (string, error) {
	switch {
	case strings.HasPrefix(text, "["):
		return parseIPv6(text, !b.Strict)
	case b.normalisesHost():
		return parseDomain(text)
	}
	if i := strings.IndexAny(text, forbiddenInHost); i >= 0 {
		return "", errForbidden(text[i])
	}
	return escape(text, controlSet), nil
}

func errForbidden(c byte) error {
	return invalid("host", fmt.Sprintf("a host cannot hold %q; write only a name or an address there", c))
}

func parseDomain(host string) (_ string, err error) {
	if !isPlainDomain(host) {
		if host, err = toASCII(Unescape(host)); err != nil {
			return "", err
		}
	}
	if endsInNumber(host) {
		return parseIPv4(host)
	}
	return host, nil
}

func isPlainDomain(host string) bool {
	for _, c := range []byte(host) {
		if isPlain := 'a' <= c && c <= 'z' || isDigit(c) || c == '.' || c == '-'; !isPlain {
			return false
		}
	}
	return true
}

func toASCII(host string) (_ string, err error) {
	switch {
	case !strings.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf }):
		host = strings.ToLower(host)
	case len(host) > maxInternationalHost || !utf8.ValidString(host):
		return "", invalid("host", "an international host name must be UTF-8, and at most 4096 bytes long")
	default:
		if host, err = international().ToASCII(host); err != nil || host == "" {
			return "", invalid("host", "the host is not a valid international name; check its characters, or write its xn-- form")
		}
	}
	for _, c := range []byte(host) {
		if isForbidden := c < ' ' || c == '%' || c == 0x7f || strings.IndexByte(forbiddenInHost, c) >= 0; isForbidden {
			return "", errForbidden(c)
		}
	}
	return host, nil
}

func toUnicode(host string) string {
	if strings.Contains(host, "xn--") && len(host) <= maxInternationalHost {
		// Only a form that leads back to the same host may stand for it.
		if decoded, err := international().ToUnicode(host); err == nil {
			if again, _ := toASCII(decoded); again == host {
				return decoded
			}
		}
	}
	return host
}

func endsInNumber(host string) bool {
	host = strings.TrimSuffix(host, ".")
	last := host[strings.LastIndexByte(host, '.')+1:]
	if last == "" || !isDigit(last[0]) {
		return false
	}
	_, ok := parseIPv4Number(last)
	return ok || strings.Trim(last, "0123456789") == ""
}

// parseIPv4 also reads the old forms, such as 0x7f.1.
func parseIPv4(host string) (string, error) {
	if addr, err := netip.ParseAddr(host); err == nil && addr.Is4() {
		return host, nil
	}
	parts := strings.SplitN(strings.TrimSuffix(host, "."), ".", 4)
	var address uint64
	for i, part := range parts {
		n, ok := parseIPv4Number(part)
		bits, shift := 8, 8*(3-i)
		if i == len(parts)-1 {
			bits, shift = 8*(4-i), 0
		}
		if !ok || n>>bits != 0 {
			return "", invalid("host", "the host ends in a number but is no IPv4 address; write four numbers from 0 to 255")
		}
		address |= n << shift
	}
	return netip.AddrFrom4([4]byte{byte(address >> 24), byte(address >> 16), byte(address >> 8), byte(address)}).String(), nil
}

func parseIPv4Number(text string) (n uint64, ok bool) {
	digits, base := text, uint64(10)
	if rest, isHex := strings.CutPrefix(text, "0x"); isHex {
		digits, base = rest, 16
	} else if strings.HasPrefix(text, "0") {
		base = 8
	}
	for _, c := range []byte(digits) {
		digit := hexValue(c)
		if digit < 0 || uint64(digit) >= base {
			return 0, false
		}
		n = min(n*base+uint64(digit), math.MaxUint32+1)
	}
	return n, text != ""
}

func parseIPv6(host string, allowZone bool) (string, error) {
	inner, closed := strings.CutSuffix(host[1:], "]")
	text, zone, hasZone := strings.Cut(inner, "%")
	addr, err := netip.ParseAddr(text)
	if isValid := closed && err == nil && addr.Is6() && (!hasZone || allowZone && zone != ""); !isValid {
		return "", invalid("host", "the host is no IPv6 address; write one as in [2001:db8::1]")
	}
	text = addr.String()
	if addr.Is4In6() { // the standard has no dotted form
		bytes := addr.As16()
		text = "::ffff:" + strconv.FormatUint(uint64(bytes[12])<<8|uint64(bytes[13]), 16) +
			":" + strconv.FormatUint(uint64(bytes[14])<<8|uint64(bytes[15]), 16)
	}
	if hasZone {
		if encoded, ok := strings.CutPrefix(zone, "25"); ok && encoded != "" {
			zone = Unescape(encoded)
		}
		if Escape(zone) != zone {
			return "", invalid("host", "an IPv6 zone holds only letters, digits and -._~; write it as in [fe80::1%25eth0]")
		}
		text += "%25" + zone
	}
	return "[" + text + "]", nil
}
