package admin

import "github.com/reprise-stream/reprise"

// localOf stands in for Execution.Local, until the engine has that.
func localOf(x any) (local reprise.LocalStatus) {
	if x, ok := x.(interface{ Local() reprise.LocalStatus }); ok {
		return x.Local()
	}
	return local
}
