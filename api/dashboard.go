package api

import (
	"bytes"
	"net/http"
	"slices"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/rankyard/rankyard/web"
)

const contentSecurityPolicy = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'"

// routeDashboard serves the paths that openapi.yaml tags as the dashboard's.
func (s *server) routeDashboard() {
	for pattern, item := range s.definition.Paths.Map() {
		if item.Get != nil && slices.Contains(item.Get.Tags, "dashboard") {
			s.router.Get(pattern, s.serveDashboard)
		}
	}
}

func (s *server) serveDashboard(w http.ResponseWriter, r *http.Request) {
	name, caching := "index.html", "no-cache" // every page is the same file, which routes by itself
	if asset := chi.URLParam(r, "name"); asset != "" {
		name, caching = "assets/"+asset, "public, max-age=31536000, immutable" // its name has its hash
	}
	content, err := web.Files.ReadFile("dist/" + name)
	if err != nil {
		s.fail(w, r, problemf(http.StatusNotFound, "name", "there is no such file"))
		return
	}
	w.Header().Set("Cache-Control", caching)
	w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
	w.Header().Set("Referrer-Policy", "same-origin")
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
