package localpath

import "testing"

func TestWhatIsAURL(t *testing.T) {
	for text, want := range map[string]bool{
		"https://h/f": true, "DATA:,x": true, "unknown+x://h": true,
		`C:\data`: false, "C://data": false, "notes:v2.txt": false, "./data:x": false, "a/b://c": false, "9p://h": false, "data": false, "": false,
	} {
		known := []string{"data", "https"}
		if IsURL(text, known) != want || (Check("the target", text, known) != nil) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}
