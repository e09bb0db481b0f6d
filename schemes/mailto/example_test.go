package mailto_test

import (
	"fmt"

	"github.com/fetch/fetch/schemes/mailto"
)

func ExampleMessage_URL() {
	m := mailto.Message{To: []string{"ann+tag@example.org"}, Subject: "R&D", Body: "one\ntwo"}
	fmt.Println(m.URL())
	// Output: mailto:ann%2Btag@example.org?subject=R%26D&body=one%0D%0Atwo <nil>
}
