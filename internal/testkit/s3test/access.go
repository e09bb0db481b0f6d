package s3test

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

const maxSkew = 15 * time.Minute

// Admit checks the bucket, the region and the signature. If it reports false, it has sent the refusal.
func (s *Server) Admit(w http.ResponseWriter, r *Request) bool {
	var refusal *Error
	switch {
	case r.Bucket != s.config.Bucket:
		refusal = &Error{Status: http.StatusNotFound, Code: "NoSuchBucket", Message: "The specified bucket does not exist"}
	case strings.Contains(r.Host, ".amazonaws.com") && !strings.Contains(r.Host, "."+s.config.Region+"."):
		w.Header().Set("X-Amz-Bucket-Region", s.config.Region)
		refusal = &Error{Status: http.StatusMovedPermanently, Code: "PermanentRedirect", Message: "Use the specified endpoint."}
	case r.Header.Get("Authorization") != "":
		refusal = s.authenticate(r.Request)
	case !s.config.Public || !slices.Contains([]Op{Get, Head, List}, r.Op):
		refusal = forbidden("AccessDenied", "Access Denied")
	}
	if refusal != nil {
		refusal.Send(w, r)
	}
	return refusal == nil
}

func (s *Server) authenticate(r *http.Request) *Error {
	claimed, ok := parseAuthorization(r.Header.Get("Authorization"))
	signedAt, _ := time.Parse(timeLayout, r.Header.Get("X-Amz-Date"))
	token := r.Header.Get("X-Amz-Security-Token")
	switch {
	case !ok:
		return badRequest("AuthorizationHeaderMalformed")
	case claimed.region != s.config.Region:
		return &Error{Status: http.StatusBadRequest, Code: "AuthorizationHeaderMalformed", Message: "The region is wrong.", Region: s.config.Region}
	case claimed.accessKey != AccessKey:
		return forbidden("InvalidAccessKeyId", "The AWS Access Key Id you provided does not exist in our records.")
	case token != "" && token != SessionToken:
		return badRequest("InvalidToken")
	case r.Header.Get("X-Amz-Content-Sha256") == "":
		return badRequest("InvalidRequest")
	case time.Since(signedAt).Abs() > maxSkew:
		return forbidden("RequestTimeTooSkewed", "The difference between the request time and the current time is too large.")
	case !claimed.coversEnough(r):
		return forbidden("AccessDenied", "There were headers present in the request which were not signed")
	case claimed.signature != claimed.sign(r, SecretKey):
		refusal := forbidden("SignatureDoesNotMatch", "The request signature we calculated does not match the signature you provided.")
		refusal.CanonicalRequest = claimed.canonicalRequest(r)
		return refusal
	}
	return nil
}

func forbidden(code, message string) *Error {
	return &Error{Status: http.StatusForbidden, Code: code, Message: message}
}

func badRequest(code string) *Error { return &Error{Status: http.StatusBadRequest, Code: code} }
