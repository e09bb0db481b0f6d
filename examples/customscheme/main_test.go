package main

func Example() {
	main()
	// Output: world
}
