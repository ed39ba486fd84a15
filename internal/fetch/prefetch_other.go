//go:build !amd64

package fetch

// prefetch reads the addresses. Its result only keeps the compiler from leaving that out.
//
//go:noinline
func prefetch(addresses []*byte) (sum byte) {
	for _, address := range addresses {
		sum += *address
	}
	return sum
}
