package printable

import "testing"

func TestWhatIsEscaped(t *testing.T) {
	for text, want := range map[string]string{
		"naïve 名": "naïve 名", "a\r\nb": `a\r\nb`, "\x1b[2J": `\x1b[2J`, "a\xffb": `a\xffb`, "\u202egpj.exe": `\u202egpj.exe`, "a\u2028b": `a\u2028b`,
	} {
		if got := Line(text); got != want {
			t.Errorf("%q: got %q", text, got)
		}
	}
}
