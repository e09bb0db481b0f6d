package s3

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// object is a key on a service or, with no key, a bucket.
type object struct {
	*service
	store.Object
}

// call is one request of the API.
type call struct {
	method string
	query  []uri.Param
	header http.Header
	body   []byte
	// condition is that of a write or a removal.
	condition web.Condition
}

func (o object) send(ctx context.Context, req *schemes.Request, c call) (store.Reply, error) {
	if c.condition != (web.Condition{}) {
		return o.sendIf(ctx, req, c)
	}
	return o.client.Call(ctx, req, o.compose(ctx, req, c))
}

// sendIf has the store check the call's condition. For one that refuses
// conditions, it checks with a HEAD request just before.
func (o object) sendIf(ctx context.Context, req *schemes.Request, c call) (store.Reply, error) {
	if !o.refusesConditions.Load() {
		conditional := c
		conditional.header = c.condition.Header()
		maps.Copy(conditional.header, c.header)
		reply, err := o.client.Call(ctx, req, o.compose(ctx, req, conditional))
		if !web.HasStatus(err, http.StatusNotImplemented) {
			return reply, c.condition.Explain(err)
		}
		o.refusesConditions.Store(true)
	}
	now, err := o.describe(ctx, forPart(req))
	if err == nil {
		err = version.CheckCondition(c.condition.Absent, req.IfUnchanged, now)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return store.Reply{}, err
	}
	return o.client.Call(ctx, req, o.compose(ctx, req, c))
}

func (o object) compose(ctx context.Context, req *schemes.Request, c call) store.Compose {
	return func() (web.Message, error) {
		region := cmp.Or(o.regions.Get(o.Bucket), o.region)
		u, err := o.locate(region)
		if err != nil {
			return web.Message{}, err
		}
		credentials := o.keys.in(region).For(req)
		return web.Message{
			Method: c.method, URL: u.WithParams(c.query...), Header: c.header, Body: c.body,
			Sign: func(r *http.Request) error {
				r.URL.RawPath = strings.ReplaceAll(uri.Escape(r.URL.Path), "%2F", "/") // the one spelling that S3 signs
				return credentials.Sign(r)
			},
			ReadError: func(resp *http.Response, body []byte, standard error) error {
				err := refusal(resp, body, standard, credentials.Login)
				if o.learnRegion(resp, body, region) || credentials.MachineMayHelp(ctx, resp) {
					return fault.Mark(store.ErrResend, err)
				}
				return err
			},
		}, nil
	}
}

// locate names the bucket in the host where a certificate of Amazon's covers that, and otherwise in the path.
func (o object) locate(region string) (*uri.URL, error) {
	host := o.label + "." + region + ".amazonaws.com"
	if strings.HasPrefix(region, "cn-") {
		host += ".cn"
	}
	path := "/" + o.Bucket + "/" + o.Key
	if o.Key == "" {
		path = "/" + o.Bucket
	}
	literal := uri.Parser{Literal: true}
	switch {
	case o.endpoint != nil:
		return literal.Parse(o.endpoint.Origin() + strings.TrimSuffix(uri.Unescape(o.endpoint.Path()), "/") + path)
	case consistsOf(o.Bucket, labelBytes):
		return literal.Parse("https://" + o.Bucket + "." + host + "/" + o.Key)
	}
	return literal.Parse("https://" + host + path)
}

// learnRegion reports that a refusal puts the bucket in another region than was asked.
func (o object) learnRegion(resp *http.Response, body []byte, asked string) bool {
	var stated struct{ Region string }
	_ = xml.Unmarshal(body, &stated) // most refusals name none
	region := cmp.Or(resp.Header.Get("X-Amz-Bucket-Region"), stated.Region)
	if region == asked || !isRegion(region) {
		return false
	}
	o.regions.Set(o.Bucket, region)
	return true
}

var meanings = map[string]store.Meaning{
	"InvalidAccessKeyId":         {Kind: schemes.ErrLogin},
	"XAdminUserNotFound":         {Kind: schemes.ErrLogin}, // versitygw's word for the same, with a 404
	"SignatureDoesNotMatch":      {Kind: schemes.ErrLogin},
	"ExpiredToken":               {Kind: schemes.ErrLogin},
	"InvalidToken":               {Kind: schemes.ErrLogin},
	"TokenRefreshRequired":       {Kind: schemes.ErrLogin},
	"RequestTimeTooSkewed":       {Kind: schemes.ErrLogin, Advice: "this machine's clock is wrong"},
	"InvalidObjectState":         {Kind: store.ErrUnavailable, Advice: "the object is archived, and must be restored first"},
	"NoSuchUpload":               {Kind: store.ErrUnavailable},
	"EntityTooLarge":             {Kind: schemes.ErrTooLarge},
	"BadDigest":                  {Transient: true},
	"IncompleteBody":             {Transient: true},
	"RequestTimeout":             {Transient: true},
	"OperationAborted":           {Transient: true},
	"ConditionalRequestConflict": {Transient: true},
}

func refusal(resp *http.Response, body []byte, standard error, login store.Login) error {
	reason := store.ReadXMLReason(body)
	meaning := meanings[reason.Code]
	mayBeMissingKey := reason.Code == "AccessDenied" && resp.Request.Method == http.MethodGet && resp.Request.URL.RawQuery == ""
	if mayBeMissingKey {
		meaning.Advice = "S3 says so too of a missing key, to those who may not list the bucket"
	}
	if resp.StatusCode == http.StatusNotFound && resp.Request.Method == http.MethodHead { // which has no body
		reason.Message = "no such key or bucket"
	}
	if reason.Code == "PreconditionFailed" && resp.Request.Header.Get("If-None-Match") == "*" {
		meaning.Kind = fs.ErrExist
	}
	pinned := resp.Request.Header.Get("If-Match") != "" && resp.Request.Header.Get("Range") != ""
	return store.Refusal{Standard: standard, Reason: reason, Meaning: meaning, Login: login, Pinned: pinned}.Err()
}
