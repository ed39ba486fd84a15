package admin_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/admin"
)

func ExampleHandler() {
	engine, err := reprise.Open(reprise.DefaultConfig())
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = engine.Close() }()

	mux := http.NewServeMux()
	mux.Handle("/reprise/", http.StripPrefix("/reprise", admin.Handler(engine, admin.Token(os.Getenv("ADMIN_TOKEN")))))

	answer := httptest.NewRecorder()
	mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://localhost/reprise/readyz", nil))
	fmt.Print(answer.Code, " ", answer.Body)
	// Output: 503 {"error":"no job is running"}
}
