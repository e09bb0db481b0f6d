//go:build long

package main

func Example() {
	main()
	// Output: world
}
