package mem_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/s3test"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/mem"
	"github.com/fetch/fetch/schemes/s3"
)

// This file makes the same calls on mem and on s3, and compares all that a program sees of them.

const bucket = "s3://data/"

var oddKeys = []string{
	"a//b", "a/../b", "a/./b", "../x", "/rooted", "%41", "A", "100%", "q?x=1", "n#1", "a b", " spaced ", "a+b", "grüße/日本", `back\slash`, "two\nlines",
}

// initial is what both stores hold at the start. It has markers, and a key that is also a folder.
var initial = map[string]string{
	"a": "one", "b": "two", "zero": "", "d/": "", "d/x": "ex", "d/y": "why", "d/sub/z": "zed", "d-1": "before", "d0": "after",
	"empty/": "", "both": "file", "both/in": "inner", "bare": "", "bare/in": "below",
}

var choices = []fetch.IfExists{fetch.Update, fetch.Overwrite, fetch.Skip, fetch.Fail, fetch.Rename}

var described = []fetch.Option{
	fetch.WithHeader("Content-Type", "text/csv; charset=utf-8"), fetch.WithHeader("Cache-Control", "max-age=60"),
	fetch.WithHeader("Content-Disposition", `attachment; filename="report.csv"`), fetch.WithHeader("Content-Language", "de"),
	fetch.WithHeader("x-amz-meta-Owner", "ann"), fetch.WithHeader("x-amz-meta-mtime", "1000000000"),
	fetch.WithHeader("X-Amz-Storage-Class", "STANDARD_IA"), fetch.WithHeader("X-Amz-Server-Side-Encryption", "aws:kms"),
	fetch.WithHeader("X-Unknown", "dropped"),
}

var scripts = map[string]func(s *script){
	"odd keys": func(s *script) {
		for _, key := range oddKeys {
			s.upload(key, key)
			s.look(key)
			info, err := s.Stat(s.ctx, bucket+key)
			s.note(info.Digest, err) // the server gives none to what it joins from parts, so look leaves it out
		}
		s.list("", fetch.WithRecursion())
		s.list("a/")
		s.results(s.Sync(s.ctx, bucket+"a/", bucket+"synced/"))
		for _, key := range oddKeys {
			s.result(s.Copy(s.ctx, bucket+key, bucket+"copy/"+key))
			s.results(s.Move(s.ctx, []string{bucket + "copy/" + key}, bucket+"moved/"+key))
			s.note(key, s.Remove(s.ctx, bucket+key))
		}
	},
	"keys, folders and markers": func(s *script) {
		for _, key := range []string{"", "a", "a/", "zero", "d", "d/", "d/su", "d/sub", "empty", "empty/", "both", "both/", "bare", "missing", "missing/"} {
			s.look(key)
			s.list(key)
			s.list(key, fetch.WithRecursion())
		}
		s.list("**/?", fetch.WithGlob())
	},
	"no bucket": func(s *script) {
		for _, url := range []string{"s3:///a", "s3://data:9000/a", "s3://../a"} {
			_, err := s.Stat(s.ctx, url)
			s.note(url, err)
			s.result(s.Upload(s.ctx, url, strings.NewReader("x")))
		}
	},
	"ranges": func(s *script) {
		for _, key := range []string{"d-1", "zero"} {
			for _, option := range []fetch.Option{fetch.WithRange(1, 2), fetch.WithRange(4, 0), fetch.WithRange(4, 9), fetch.WithRange(6, 0), fetch.WithRange(9, 1), fetch.WithLastBytes(2)} {
				s.note(read(s.t, s.Client, bucket+key, option))
			}
		}
	},
	"uploads": func(s *script) {
		for _, key := range []string{"", "d", "d/", "a/below", "new/"} {
			s.upload(key, "new")
		}
		s.upload("empty file", "")
		s.upload("dry", "new", fetch.WithDryRun())
		s.upload("login", "new", fetch.WithCredential("user", "password"))
		s.upload("a", "new", fetch.WithHeader("If-None-Match", "*"))
		s.upload("free", "new", fetch.WithHeader("If-None-Match", "*"))
		s.result(s.Upload(s.ctx, bucket+"b", io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrClosedPipe))))
	},
	"choices for a key that exists": func(s *script) {
		for i, choice := range choices {
			key, option := fmt.Sprint(i, ".txt"), fetch.WithIfExists(choice)
			s.upload(key, "first", option)
			s.upload(key, "second", option)
			s.result(s.Copy(s.ctx, bucket+"a", bucket+key, option))
			s.result(s.Copy(s.ctx, bucket+"a", bucket+key, option))
			s.upload("source", "moved")
			s.results(s.Move(s.ctx, []string{bucket + "source"}, bucket+key, option))
		}
	},
	"headers and metadata": func(s *script) {
		s.upload("r", "1,2", described...)
		s.look("r")
		s.list("")
		for key, options := range ordered(map[string][]fetch.Option{
			"copy": nil, "part": {fetch.WithRange(1, 1)}, "edited": {fetch.WithHeader("Cache-Control", "no-store"), fetch.WithHeader("X-Amz-Meta-Owner", "bo")},
			"r": {fetch.WithHeader("Content-Language", "fr")},
		}) {
			s.result(s.Copy(s.ctx, bucket+"r", bucket+key, options...))
			s.look(key)
		}
		s.results(s.Move(s.ctx, []string{bucket + "copy"}, bucket+"moved"))
		s.look("moved")
		s.results(s.Move(s.ctx, []string{bucket + "moved"}, bucket+"moved again", fetch.WithHeader("Cache-Control", "no-store")))
		s.look("moved again")
		s.results(s.Move(s.ctx, []string{bucket + "d"}, bucket+"e", fetch.WithRecursion(), fetch.WithHeader("Cache-Control", "no-store")))
		info, err := s.Stat(s.ctx, bucket+"e/x")
		s.note(fmt.Sprint(info.Header["Cache-Control"], info.KeptTime.IsZero()), err)
		s.upload("r", "plain")
		s.look("r")
		s.result(s.Copy(s.ctx, "data:image/png,x", bucket+"typed"))
		s.look("typed")
	},
	"Copy": func(s *script) {
		for _, pair := range [][2]string{{"a", "new"}, {"zero", "new0"}, {"a", "a"}, {"b", "d/"}, {"missing", "c"}, {"d", "c"}} {
			s.result(s.Copy(s.ctx, bucket+pair[0], bucket+pair[1]))
		}
		s.results(s.CopyAll(s.ctx, []string{bucket + "d", bucket + "empty", bucket + "a"}, bucket+"all/", fetch.WithRecursion()))
	},
	"Move": func(s *script) {
		for _, pair := range [][2]string{{"a", "new"}, {"b", "b"}, {"b", "d"}, {"missing", "c"}, {"d", "e"}, {"e", "e/in"}, {"empty", "void"}, {"both", "f"}, {"bare/", "g/"}} {
			s.results(s.Move(s.ctx, []string{bucket + pair[0]}, bucket+pair[1], fetch.WithRecursion()))
		}
	},
	"Remove": func(s *script) {
		for _, key := range []string{"a", "a", "b/", "missing", "missing/", "d", "d/", "empty", "empty/", "both", ""} {
			s.note(key, s.Remove(s.ctx, bucket+key))
		}
	},
	"RemoveAll": func(s *script) {
		s.results(s.RemoveAll(s.ctx, []string{bucket + "d"}))
		s.results(s.RemoveAll(s.ctx, []string{bucket + "d"}, fetch.WithRecursion(), fetch.WithMaxDelete(1)))
		for _, key := range []string{"d", "missing", "empty", "both", "bare/", "a"} {
			s.results(s.RemoveAll(s.ctx, []string{bucket + key}, fetch.WithRecursion()))
		}
	},
	"Sync": func(s *script) {
		twice := func(from, to string) {
			s.results(s.Sync(s.ctx, from, to, fetch.WithDelete()))
			for result := range s.Sync(s.ctx, from, to, fetch.WithDelete()) {
				if result.Status != fetch.Unchanged {
					s.t.Errorf("the second sync from %s to %s gave %+v", from, to, result)
				}
			}
		}
		local := testfile.Tree{"x": "EX", "y": "why", "new/100% #1": "odd"}.Write(s.t, filepath.Join(s.dir, "up"))
		must(s.t, os.Chtimes(filepath.Join(local, "x"), testfile.Old, testfile.Old))
		twice(local, bucket+"d/")
		s.look("d/x")
		twice(bucket+"d/", bucket+"e/")
		twice(bucket+"e/", filepath.Join(s.dir, "down"))
		s.note(testfile.Read(s.t, filepath.Join(s.dir, "down")), nil)
		s.results(s.Sync(s.ctx, bucket+"e/", bucket+"f/", fetch.WithMove()))
	},
}

func ordered[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}

func s3For(server *s3test.Server) schemes.Factory {
	return s3.Config{Endpoint: server.URL, Credentials: func(context.Context) (s3.Credentials, error) {
		return s3.Credentials{AccessKeyID: s3test.AccessKey, SecretAccessKey: s3test.SecretKey}, nil
	}}.New
}

func TestCallsEndAsOnS3(t *testing.T) {
	for name, calls := range scripts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, store := s3test.Start(t, s3test.Config{}), mem.WithPageSize(2)
			server.Load(initial)
			load(t, store, initial)
			want, got := run(t, s3For(server), calls), run(t, store.New, calls)
			for i := range want {
				if got[i] != want[i] {
					t.Errorf("call %d:\nmem: %s\ns3:  %s", i, got[i], want[i])
				}
			}
			if got, want := textsOf(t, store), server.Texts(""); !maps.Equal(got, want) {
				t.Errorf("at the end:\nmem: %q\ns3:  %q", got, want)
			}
		})
	}
}

func TestTraitsAreThoseOfS3(t *testing.T) {
	amazon, err := s3.Config{}.New(new(schemes.Env))
	must(t, err)
	want := amazon.(schemes.Describer).Traits()
	want.Account = "" // no store in memory is that of an earlier process
	if got := handlerOf(t, new(mem.Store)).Traits(); got != want {
		t.Errorf("got %+v; want %+v", got, want)
	}
}

func TestOneBucketBesideS3(t *testing.T) {
	server, store := s3test.Start(t, s3test.Config{}), new(mem.Store)
	server.Load(map[string]string{"from/%41 #1": "text"})
	client := newClient(t, s3For(server), fetch.Config{Origins: map[string]fetch.OriginConfig{"s3://scratch": {Handler: store.New}}})
	for _, pair := range [][2]string{{bucket + "from/", "s3://scratch/"}, {"s3://scratch/", bucket + "back/"}} {
		for _, want := range []fetch.Status{fetch.Saved, fetch.Unchanged} {
			if got := slices.Collect(client.Sync(t.Context(), pair[0], pair[1])); len(got) != 1 || got[0].Status != want {
				t.Errorf("%q: got %+v; want %s", pair, got, want)
			}
		}
	}
	wantContent(t, newClient(t, store.New, fetch.Config{}), "s3://scratch/%41 #1", "text")
	wantContent(t, client, bucket+"back/%41 #1", "text")
}

// script is a client that notes the outcome of each call in one line.
type script struct {
	*fetch.Client
	t     *testing.T
	ctx   context.Context
	dir   string
	lines []string
}

func run(t *testing.T, factory schemes.Factory, calls func(*script)) []string {
	s := &script{Client: newClient(t, factory, fetch.Config{}), t: t, ctx: t.Context(), dir: t.TempDir()}
	calls(s)
	return s.lines
}

// kindsOf returns the kinds that err matches, since its text is each handler's own.
func kindsOf(err error) []error {
	if err == nil {
		return nil
	}
	kinds := []error{fs.ErrNotExist, fs.ErrExist, fs.ErrInvalid, fs.ErrPermission, fetch.ErrIsDir, fetch.ErrNotDir, fetch.ErrChanged, fetch.ErrBlocked, fetch.ErrTooLarge, errors.ErrUnsupported}
	return append(slices.DeleteFunc(kinds, func(kind error) bool { return !errors.Is(err, kind) }), errors.New("failed"))
}

func (s *script) note(value any, err error) {
	s.lines = append(s.lines, fmt.Sprintf("%q %v", value, kindsOf(err)))
}

func (s *script) summary(r fetch.Result) string {
	place := strings.NewReplacer(s.dir, "", filepath.ToSlash(s.dir), "").Replace(r.URL + " " + r.Path)
	return fmt.Sprintln(place, r.Status, r.Bytes, r.Size, kindsOf(r.Err))
}

func (s *script) result(r fetch.Result, err error) { s.note(s.summary(r), err) }

// results sorts them, since files are handled in parallel.
func (s *script) results(all iter.Seq[fetch.Result]) {
	var summaries []string
	for r := range all {
		summaries = append(summaries, s.summary(r))
	}
	slices.Sort(summaries)
	s.note(summaries, nil)
}

func (s *script) upload(key, content string, options ...fetch.Option) {
	s.result(s.Upload(s.ctx, bucket+key, strings.NewReader(content), options...))
}

// facts leaves out what depends on the clock, and what the package's doc says may differ.
func facts(info fetch.Info) string {
	header := info.Header.Clone()
	maps.DeleteFunc(header, func(field string, _ []string) bool {
		return field == "Date" || strings.HasPrefix(field, "X-Amz-Checksum-")
	})
	for _, field := range []string{"Etag", "Last-Modified"} {
		if header.Get(field) != "" {
			header.Set(field, "set")
		}
	}
	isDated := !info.ModTime.IsZero() && info.ModTime.Equal(info.ModTime.Truncate(time.Second))
	return fmt.Sprintln(info.URL, info.Name, info.Size, info.Mode, info.MediaType, info.Metadata, info.KeptTime, info.Ranges, isDated, info.Version != "", header)
}

// look describes a key, and reads it.
func (s *script) look(key string) {
	info, err := s.Stat(s.ctx, bucket+key)
	s.note(facts(info), err)
	s.note(read(s.t, s.Client, bucket+key))
}

func (s *script) list(key string, options ...fetch.Option) {
	var entries []string
	for entry, err := range s.List(s.ctx, bucket+key, options...) {
		entries = append(entries, fmt.Sprint(facts(entry), kindsOf(err)))
	}
	s.note(entries, nil)
}
