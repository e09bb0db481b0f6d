package fetch_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/fetch/fetch"
)

func ExampleClient_FS_fileServer() {
	server := startServer()
	defer server.Close()
	client, err := fetch.New(fetch.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	remote, err := client.FS(context.Background(), server.URL+"/pub/")
	if err != nil {
		log.Panic(err)
	}
	request := httptest.NewRequest(http.MethodGet, "/docs/b.txt", nil)
	request.Header.Set("Range", "bytes=1-3")
	reply := httptest.NewRecorder()
	http.FileServerFS(remote).ServeHTTP(reply, request)
	fmt.Println(reply.Code, reply.Body)
	// Output: 206 orl
}
