package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOwnServerAnswers(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	response, err := http.Get(server.URL)
	if err != nil || response.StatusCode != http.StatusNotFound {
		t.Fatal(response, err)
	}
}
