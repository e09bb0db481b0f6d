package gs

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/bucketlist"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func (h *handler) ListBuckets(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	endpoint, err := h.parseEndpoint()
	if err != nil {
		return nil, err
	}
	project, err := h.account.project()
	if err != nil {
		return nil, err
	}
	query := append(store.CursorQuery(req), uri.Param{Name: "project", Value: project}, uri.Param{Name: "fields", Value: "kind,nextPageToken,items(name,timeCreated)"})
	list := web.Message{Method: http.MethodGet, URL: endpoint.Join("storage", "v1", "b").WithParams(query...)}
	return h.Client.ListBuckets(ctx, req, h.compose(ctx, req, list), readBuckets)
}

// project returns the one whose buckets are listed.
func (a account) project() (string, error) {
	named := cmp.Or(a.config.Project, store.Variable(a.env, "GOOGLE_CLOUD_PROJECT"), store.Variable(a.env, "CLOUDSDK_CORE_PROJECT"), store.Variable(a.env, "GCLOUD_PROJECT"))
	if named != "" {
		return named, nil
	}
	file, _, err := a.readFile()
	switch project := cmp.Or(file.Project, file.QuotaProject); {
	case project != "":
		return project, nil
	case a.isEmulated: // which wants one, but has no projects
		return "emulator", nil
	}
	return "", cmp.Or(err, fault.Invalid("buckets are listed by project, and the credentials name none; set GOOGLE_CLOUD_PROJECT"))
}

func readBuckets(text []byte) (page bucketlist.Page, err error) {
	var listed struct {
		Kind, NextPageToken string
		Items               []struct{ Name, TimeCreated string }
	}
	err = json.Unmarshal(text, &listed)
	if isListing := listed.Kind == "storage#buckets" || listed.Items != nil; err != nil || !isListing {
		return page, &schemes.StatusError{Message: "the reply is no list of buckets"}
	}
	for _, bucket := range listed.Items {
		created, _ := time.Parse(time.RFC3339, bucket.TimeCreated) // it then stays unknown
		page.Items = append(page.Items, bucketlist.Item{Key: bucket.Name, IsFolder: true, ModTime: created})
	}
	page.Next = uri.Param{Name: "pageToken", Value: listed.NextPageToken}
	return page, nil
}
