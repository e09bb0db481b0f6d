package az

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
)

// The signatures are those that azblob v1.8.4, Microsoft's client, gives for the same requests.
func TestSharedKeyAgreesWithMicrosoftsSigner(t *testing.T) {
	const container = "https://account.blob.core.windows.net/data"
	metadata := func(names string) (fields []string) {
		for name := range strings.FieldsSeq(names) {
			fields = append(fields, "x-ms-meta-"+name+": "+name)
		}
		return fields
	}
	sign, err := withSharedKey("account", "c2VjcmV0LWtleS1vZi10aGUtYWNjb3VudA==")
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		method, url string
		fields      []string
		want        string
	}{
		"plain":               {"GET", container + "/key", nil, "7k/7FQV3Lau92pMvIpN4NYe7lg8toX6Ef45i6d7X3/0="},
		"account in the path": {"GET", "http://127.0.0.1:10000/account/data/key", nil, "MEmln/oiLtfjDP8E+8CVypDQuBS1uBrY6cBEjBX3hP8="},
		"escaped name": {
			"GET", container + "/d%2Fgr%C3%BC%C3%9Fe%20a%2Bb%2525%23%3F", []string{"Range: bytes=5-9", `If-Match: "0x8D"`},
			"+d/6cvntMB26GhWZZulk4b986LKP/q3NpEVGPy6LZfQ=",
		},
		"escaped query": {
			"GET", container + "?restype=container&comp=list&prefix=gr%C3%BC%20a%2Bb%26%3B%2F&delimiter=%2F&marker=2%21a%3D", nil,
			"JM/NK3lJ3facmrG9y+EKjmZ9LybhsKVdvcutEgaYhxE=",
		},
		"block": {
			"PUT", container + "/key?comp=block&blockid=ab%2B%2Fcd%3D%3D", []string{"Content-Length: 5", "Content-MD5: XUFAKrxLKna5cZ2REBfFkg=="},
			"/rYwXl3MF4XCLb+COagljISEc7tCp/lsyqnElbssD38=",
		},
		"no body, and a repeated field": {
			"PUT", container + "/key", []string{"Content-Length: 0", "x-ms-blob-type: BlockBlob", "x-ms-meta-tag: a", "x-ms-meta-tag: b  c"},
			"wxRcFIu71TlCjENa3ed2+7Xj8zKOdzKlAyiYBR4MTEU=",
		},
		"standard fields": {
			"PUT", container + "/key", []string{
				"Content-Encoding: gzip", "Content-Language: de", "Content-Type: text/csv", "Date: Sat, 27 Jun 2015 00:00:00 GMT",
				"If-Modified-Since: Mon, 01 Jun 2015 00:00:00 GMT", "If-None-Match: *", "If-Unmodified-Since: Tue, 02 Jun 2015 00:00:00 GMT",
			},
			"/XURM8KHyPEQWb7l8gk/P+GYJfGIzt6PY8CkF9q6mQ0=",
		},
		"underscores": {"PUT", container + "/key", metadata("i0 i_ ia i i__ i_0 I9a"), "sSeBM8jY37Cjsier6DVkKhOCgM6ETUp5CDAi5B52r4Y="},
		"hyphens":     {"PUT", container + "/key", metadata("a-c ab a-b ab- a--b a_b a-_ a_- a"), "udSjvT+scbg+9b5TwFJBkn6OFjJrh7B8ty4khOpI63Y="},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := http.NewRequest(test.method, test.url, nil)
			if err != nil {
				t.Fatal(err)
			}
			for _, field := range append(test.fields, "x-ms-date: Fri, 26 Jun 2015 23:39:12 GMT", "x-ms-version: 2023-11-03") {
				name, value, _ := strings.Cut(field, ": ")
				r.Header.Add(name, value)
			}
			r.ContentLength, _ = strconv.ParseInt(r.Header.Get("Content-Length"), 10, 64)
			err = sign(r)
			if got := r.Header.Get("Authorization"); err != nil || got != "SharedKey account:"+test.want {
				t.Errorf("got %q, %v, for\n%s", got, err, signedText("account", r))
			}
		})
	}
}
