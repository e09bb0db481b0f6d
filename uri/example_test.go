package uri_test

import (
	"fmt"

	"github.com/fetch/fetch/uri"
)

func ExampleParse() {
	u, _ := uri.Parse("ftp://ann:pw@Bücher.example/a%20b/c.txt#top")
	fmt.Println(u.Host(), u.Port(), u.Segments(), u.Fragment())
	fmt.Println(u.WithoutUser().Join("100%"))
	// Output:
	// xn--bcher-kva.example 21 [a b c.txt] top
	// ftp://xn--bcher-kva.example/a%20b/c.txt/100%25#top
}

func ExampleURL_RelativeTo() {
	base, _ := uri.Parse("http://www.example.org/index/pagina1")
	u, _ := base.Resolve("pagina2")
	fmt.Println(u, u.RelativeTo(base))
	// Output: http://www.example.org/index/pagina2 pagina2
}
