package integration

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/fetch/fetch/internal/testkit/s3test"
	"github.com/fetch/fetch/schemes/s3"
)

const (
	sizeOfTwoParts = 8<<20 + 70_000
	// One bucket holds a trial's source and its target, since a client has one endpoint.
	sitePrefix, targetKey = "site/", "f"
)

func (tr *trial) startBucket() *s3test.Server {
	if tr.bucket == nil {
		tr.bucket = s3test.Start(tr, s3test.Config{Region: pick(tr, "us-east-1", "eu-west-1"), TLS: tr.oneIn(2)})
	}
	return tr.bucket
}

func (tr *trial) bucketConfig() s3.Config {
	return s3.Config{Endpoint: tr.bucket.URL, Credentials: func(context.Context) (s3.Credentials, error) {
		return s3.Credentials{AccessKeyID: s3test.AccessKey, SecretAccessKey: s3test.SecretKey}, nil
	}}
}

func (tr *trial) bucketVariables() []string {
	if tr.bucket == nil {
		return nil
	}
	return []string{"AWS_ENDPOINT_URL=" + tr.bucket.URL, "AWS_ACCESS_KEY_ID=" + s3test.AccessKey, "AWS_SECRET_ACCESS_KEY=" + s3test.SecretKey}
}

// serveFrom returns the site's URL.
func (s *unreliableSite) serveFrom(bucket *s3test.Server) string {
	serveObject := func(w http.ResponseWriter, r *s3test.Request) {
		file := s.find(r.Key)
		if file == nil {
			bucket.Serve(w, r)
		} else if bucket.Admit(w, r) {
			file.ServeHTTP(w, r.Request)
		}
	}
	bucket.On(s3test.Get, serveObject)
	bucket.On(s3test.Head, serveObject)
	bucket.On(s3test.List, func(w http.ResponseWriter, r *s3test.Request) {
		for i, file := range s.files {
			bucket.Store(sitePrefix+s.names[i], file.asObject())
		}
		list := func(w http.ResponseWriter, _ *http.Request) { bucket.Serve(w, r) }
		s.listings.draw().injectFault(list, s.noteBrokenListing)(w, r.Request)
	})
	return "s3://data/" + sitePrefix
}

// asObject returns the file as a bucket would list it now.
func (u *unreliable) asObject() s3test.Object {
	u.mu.Lock()
	defer u.mu.Unlock()
	version := len(u.history)
	present := u.versionInfo(version)
	return s3test.Object{Data: u.content(version), ETag: fmt.Sprintf(`"%d"`, present.stamp), ModTime: present.modTime()}
}

// receiveIn returns the target's URL. Aborts get no faults, so that no part may be left.
func (u *uploads) receiveIn(bucket *s3test.Server) string {
	bucket.Store(targetKey, s3test.Object{Data: u.target.old})
	for _, op := range []s3test.Op{s3test.Put, s3test.Begin, s3test.PutPart, s3test.Complete} {
		bucket.On(op, u.receiveS3)
	}
	return "s3://data/" + targetKey
}

func (u *uploads) receiveS3(w http.ResponseWriter, r *s3test.Request) {
	o := u.receiver.draw()
	if !o.breaksOff() && o.fault != refusal {
		u.bucket.Serve(w, r)
		return
	}
	u.seen.note(brokenUpload)
	if r.Op == s3test.PutPart {
		u.seen.note(brokenPart)
	}
	_, _ = io.CopyN(io.Discard, r.Body, int64(o.at))
	switch {
	case o.breaksOff():
		o.breakOff(w, r.Request)
	case r.Op == s3test.Complete:
		s3test.Error{Status: http.StatusOK, Code: "InternalError"}.Send(w, r)
	default:
		s3test.Error{Status: http.StatusServiceUnavailable, Code: "SlowDown"}.Send(w, r)
	}
}

// collectObject puts what the bucket holds where the oracle looks.
func (u *uploads) collectObject() {
	stored, _ := u.bucket.Object(targetKey)
	must(u, os.WriteFile(u.target.path, stored.Data, 0o644))
	if left := u.bucket.Unfinished(); left > 0 {
		u.Fatalf("%d uploads were neither completed nor aborted", left)
	}
}
