//go:build long

package main

func Example() {
	main()
	// Output:
	// file    Hello from a file
	// http    Hello from a file
	// https   Hello from a file
	// ftp     Hello from a file
	// ftpes   Hello from a file
	// ftps    Hello from a file
	// gopher  Hello from a file
	// data    Hello from a URL
	// mailto  Subject: Hello by mail
}
