package nexgen

import "unsafe"

// stretch is text[from:from+length] without the checks, which take a tenth of the generator's time.
func stretch(text string, from, length int) string {
	return unsafe.String((*byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(text)), from)), length)
}
