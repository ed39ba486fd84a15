package main

func Example() {
	main()
	// Unordered output:
	// to 2
	// be 2
	// or 1
	// not 1
}
