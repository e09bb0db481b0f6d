package filesize

import "testing"

func TestASizeAllowsOnlyWhatRoundsToIt(t *testing.T) {
	for _, c := range []struct {
		texts            []string
		allowed, refused []int64
	}{
		{[]string{"0", "0.0", "0 B"}, []int64{0}, []int64{1}},
		{
			[]string{"1500", "1500.0", "1500,00", "1,500", "1.500", "1 500", "1\u00a0500", "1\u202f500", "1'500", "1_500", "1,500.00", "1.500,00", "1500 bytes", "1,500 B", "1500.000"},
			[]int64{1500}, []int64{1, 15, 1499, 1501},
		},
		{[]string{"500,000", "500.000", "5,00,000"}, []int64{500_000}, []int64{500}},
		{[]string{"9007199254740993", "9,007,199,254,740,993"}, []int64{1<<53 + 1}, []int64{1 << 53}},
		{[]string{"5.00E+05", "5,00e5"}, []int64{499_500, 500_000, 500_500}, []int64{17, 499_499, 500_501}},
		{[]string{"1e+05", "1E5"}, []int64{100_000}, []int64{60_000, 99_999, 100_001}},
		{[]string{"1E+11"}, []int64{100_000_400_000}, []int64{100_001_000_000}},
		{[]string{"1.2 MB", "1,2 MB", "1.2M", "1.2mb", "1,2 Mo"}, []int64{1_100_001, 1_200_000, 1_258_291, 1_363_148}, []int64{1_100_000, 1_363_149}},
		{[]string{"1.2 MiB", "1.2Mi"}, []int64{1_258_291}, []int64{1_120_000}},
		{[]string{"900 MB"}, []int64{900e6, 900 << 20}, []int64{920e6}},
		{[]string{"1,234 KB"}, []int64{1234, 1234 << 10}, []int64{123_400}},
		{[]string{"1 KB"}, []int64{17, 1024}, []int64{0, 2048}},
		{[]string{"0.00 MB"}, []int64{0, 17}, []int64{20_000}},
		{[]string{"1 MB"}, []int64{500_000, 1_499_999}, []int64{17, 3 << 20}},
		{[]string{"0.476837158203125 MB"}, []int64{500_000}, []int64{499_999, 500_001}},
		{[]string{"9e99 PB"}, nil, []int64{0, 1 << 40}},
	} {
		for _, text := range c.texts {
			size, err := Parse(text)
			if err != nil {
				t.Errorf("%q: %v", text, err)
				continue
			}
			for _, length := range c.allowed {
				if !size.Allows(length) {
					t.Errorf("%q refuses %d", text, length)
				}
			}
			for _, length := range c.refused {
				if size.Allows(length) {
					t.Errorf("%q allows %d", text, length)
				}
			}
		}
	}
}

func TestWhatIsNoSize(t *testing.T) {
	for _, text := range []string{"", "large", "0.48", "1.5", "-5", "1,50,0", "1.500.00", "1024x768", "3:45", "MB", ".", "12 parsecs", "99999999999999999999"} {
		if size, err := Parse(text); err == nil {
			t.Errorf("%q was read as %v", text, intervalsOf(size.text))
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("1,234.5 MiB")
	f.Fuzz(func(t *testing.T, text string) {
		size, err := Parse(text)
		if again, againErr := Parse(size.String()); err == nil && (again != size || againErr != nil) {
			t.Errorf("%q was read back as %q, %v", size, again, againErr)
		}
	})
}
