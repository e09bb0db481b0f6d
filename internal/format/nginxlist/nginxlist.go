// Package nginxlist reads the indexes that nginx writes under "autoindex_format json" and "xml".
//
// Neither format names itself, so whatever differs from them is taken for another document.
package nginxlist

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/format/rowlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// ErrOtherDocument reports JSON or XML that is no index.
var ErrOtherDocument = errors.New("not an index of nginx's")

// An empty list is an index only if it is spaced as nginx does it.
const (
	emptyJSON = "[\r\n]"
	emptyXML  = "<?xml version=\"1.0\"?>\r\n<list>\r\n</list>"
)

type row struct {
	Name     string `json:"name" xml:",chardata"`
	Type     string `json:"type" xml:"-"`
	Modified string `json:"mtime" xml:"mtime,attr"`
	Size     *int64 `json:"size" xml:"size,attr"`
}

type index struct {
	folder     *uri.URL
	rows       *rowlimit.Reader
	timeLayout string
	alive      func()
	entries    rowlimit.Entries
}

// Read reads the index of folder, whose body begins with start, and calls alive for each entry.
func Read(folder *uri.URL, start []byte, body io.Reader, alive func()) (*schemes.Listing, error) {
	text := string(bytes.TrimSpace(start))
	x := &index{folder: folder.WithoutQuery(), rows: rowlimit.New(body), alive: alive}
	var err error
	switch {
	case text == emptyJSON, text == emptyXML:
		return &schemes.Listing{}, nil
	case strings.HasPrefix(text, "["):
		err = x.readJSON()
	default:
		err = x.readXML()
	}
	if errors.Is(err, schemes.ErrTooLarge) {
		return nil, err
	}
	if err != nil || len(x.entries.All) == 0 {
		return nil, cmp.Or(x.rows.Err(), ErrOtherDocument)
	}
	return &schemes.Listing{Entries: x.entries.All}, nil
}

func (x *index) readJSON() error {
	x.timeLayout = http.TimeFormat
	decoder := json.NewDecoder(x.rows)
	_, err := decoder.Token() // the opening bracket
	if err != nil {
		return err
	}
	for decoder.More() {
		var r row
		err = decoder.Decode(&r)
		if err == nil {
			err = x.add(r)
		}
		if err != nil {
			return err
		}
		x.rows.EndRow()
	}
	_, err = decoder.Token() // without the closing one, entries may be missing
	return err
}

func (x *index) readXML() error {
	x.timeLayout = time.RFC3339
	return rowlimit.EachElement(x.rows, xml.Name{Local: "list"}, func(name xml.Name, r row) error {
		r.Type = name.Local
		return x.add(r)
	})
}

func (x *index) add(r row) error {
	modified, err := time.Parse(x.timeLayout, r.Modified)
	isName := r.Name != "" && r.Name != "." && r.Name != ".." && !strings.Contains(r.Name, "/")
	if err != nil || !isName {
		return ErrOtherDocument
	}
	entry := schemes.Info{URL: x.folder.Join(r.Name), Name: r.Name, Size: -1, ModTime: modified}
	isFile := r.Type == "file" && r.Size != nil && *r.Size >= 0
	switch {
	case isFile:
		entry.Size = *r.Size
	case r.Type == "directory":
		entry.Mode = fs.ModeDir
		entry.URL = entry.URL.Join("")
	case r.Type == "other":
		entry.Mode = fs.ModeIrregular
	default:
		return ErrOtherDocument
	}
	x.alive()
	return x.entries.Add(entry)
}
