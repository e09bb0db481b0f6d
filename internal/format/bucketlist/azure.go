package bucketlist

import (
	"encoding/xml"
	"net/http"
	"strings"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/uri"
)

type azureResult struct {
	XMLName    xml.Name                   `xml:"EnumerationResults"`
	Blobs      []azureBlob                `xml:"Blobs>Blob"`
	Prefixes   []struct{ Name azureName } `xml:"Blobs>BlobPrefix"`
	NextMarker string
}

type azureBlob struct {
	Name      azureName
	Modified  string `xml:"Properties>Last-Modified"`
	ETag      string `xml:"Properties>Etag"`
	Size      string `xml:"Properties>Content-Length"`
	MediaType string `xml:"Properties>Content-Type"`
	MD5       string `xml:"Properties>Content-MD5"`
	Type      string `xml:"Properties>BlobType"`
	Metadata  struct {
		Mark folderMark `xml:",any"`
	}
}

// folderMark is true once a pair of the metadata has said that the blob is a folder.
type folderMark bool

func (m *folderMark) UnmarshalXML(decoder *xml.Decoder, start xml.StartElement) error {
	var value string
	err := decoder.DecodeElement(&value, &start)
	if strings.EqualFold(start.Name.Local, "hdi_isfolder") && strings.EqualFold(value, "true") {
		*m = true
	}
	return err
}

type azureName struct {
	Text    string `xml:",chardata"`
	Encoded bool   `xml:",attr"`
}

func (n azureName) key() string {
	if n.Encoded {
		return uri.Unescape(n.Text)
	}
	return n.Text
}

// ReadAzure reads a page of a container's listing.
func ReadAzure(text []byte) (Page, error) {
	result, err := decode[azureResult](text)
	if err != nil {
		return Page{}, err
	}
	var page Page
	for _, blob := range result.Blobs {
		page.Items = append(page.Items, blob.item())
	}
	for _, folder := range result.Prefixes {
		page.Items = append(page.Items, Item{Key: folder.Name.key(), IsFolder: true})
	}
	if result.NextMarker != "" {
		page.Next = uri.Param{Name: "marker", Value: result.NextMarker}
	}
	return page, nil
}

func (b azureBlob) item() Item {
	if b.Metadata.Mark {
		return Item{Key: strings.TrimSuffix(b.Name.key(), "/") + "/", IsFolder: true}
	}
	if b.Type != "" && b.Type != "BlockBlob" {
		b.MD5 = "" // what is written in place keeps that of its first upload
	}
	modified, _ := http.ParseTime(b.Modified) // it then stays unknown
	return Item{
		Key: b.Name.key(), Size: sizeOf(b.Size), ModTime: modified, Version: strings.Trim(b.ETag, `"`),
		MediaType: b.MediaType, Digest: string(digest.FromBase64("md5", b.MD5)),
	}
}
