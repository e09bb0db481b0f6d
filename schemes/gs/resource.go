package gs

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/format/bucketlist"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// pageFields leaves most of a listing's bytes out.
const pageFields = "kind,nextPageToken,prefixes,items(name,size,updated,generation,contentType,crc32c)"

// storageClassField is the name that Google's XML API has for it.
const storageClassField = "X-Goog-Storage-Class"

// attributes are what an upload says of its object.
type attributes struct {
	Name               string            `json:"name"`
	ContentType        string            `json:"contentType,omitempty"`
	ContentEncoding    string            `json:"contentEncoding,omitempty"`
	ContentLanguage    string            `json:"contentLanguage,omitempty"`
	ContentDisposition string            `json:"contentDisposition,omitempty"`
	CacheControl       string            `json:"cacheControl,omitempty"`
	StorageClass       string            `json:"storageClass,omitempty"`
	Metadata           map[string]string `json:"metadata,omitempty"`
}

// resource describes a stored object.
type resource struct {
	attributes
	CRC32C           string
	Size, Generation json.Number
	Updated          time.Time
}

// info describes the object, with the headers that it is stored with. A reply with its bytes may have others.
func (r resource) info() schemes.Info {
	info := store.Describe(r.item())
	info.Header, info.Metadata = http.Header{}, map[string]string{}
	for name, value := range map[string]string{
		"Content-Encoding": r.ContentEncoding, "Content-Language": r.ContentLanguage,
		"Content-Disposition": r.ContentDisposition, "Cache-Control": r.CacheControl, storageClassField: r.StorageClass,
	} {
		if value != "" {
			info.Header.Set(name, value)
		}
	}
	for name, value := range r.Metadata {
		info.Metadata[strings.ToLower(name)] = value
	}
	info.KeptTime = store.KeptTime(info.Metadata[store.TimeKey])
	return info
}

func readResource(text []byte) (r resource, err error) {
	if json.Unmarshal(text, &r) != nil || r.Name == "" {
		return r, &schemes.StatusError{Message: "the reply describes no object"}
	}
	return r, nil
}

func (r resource) item() bucketlist.Item {
	size, err := r.Size.Int64()
	if err != nil {
		size = -1
	}
	return bucketlist.Item{
		Key: r.Name, Size: size, ModTime: r.Updated, Version: r.Generation.String(),
		MediaType: r.ContentType, Digest: string(digest.FromBase64("crc32c", r.CRC32C)),
	}
}

func readPage(text []byte) (page bucketlist.Page, err error) {
	var listed struct {
		Kind, NextPageToken string
		Items               []resource
		Prefixes            []string
	}
	err = json.Unmarshal(text, &listed)
	isListing := listed.Kind == "storage#objects" || listed.Items != nil || listed.Prefixes != nil
	if err != nil || !isListing {
		return page, &schemes.StatusError{Message: "the reply is no listing of a bucket"}
	}
	for _, object := range listed.Items {
		page.Items = append(page.Items, object.item())
	}
	for _, prefix := range listed.Prefixes {
		page.Items = append(page.Items, bucketlist.Item{Key: prefix, IsFolder: true})
	}
	page.Next = uri.Param{Name: "pageToken", Value: listed.NextPageToken}
	return page, nil
}
