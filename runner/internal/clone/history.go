package clone

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ralphbot/ralphbot/runner/internal/repo"
	"github.com/ralphbot/ralphbot/runner/internal/sandbox"
)

const (
	// maxWanted bounds one request, at about 150,000 blobs.
	maxWanted = 8 << 20
	// maxPacket is the most data that git takes in one packet.
	maxPacket = 65515
)

var wantLine = regexp.MustCompile(`want ([0-9a-f]{40})`)

// WithHistory returns a sandbox's gateway with one more route, at which its git gets the old blobs that it asks for.
// That speaks only as much of git's protocol version 2 as a partial clone needs, so no git on the host reads what a sandbox sends.
func (c Clone) WithHistory(gateway http.Handler) http.Handler {
	var oneAtATime sync.Mutex
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, isHistory := strings.CutPrefix(r.URL.Path, repo.HistoryPath)
		switch {
		case !isHistory || r.URL.Host != "" && r.URL.Host != sandbox.GatewayAddr:
			gateway.ServeHTTP(w, r)
		case route == "/info/refs":
			w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
			_, _ = io.WriteString(w, packet("version 2\n")+packet("ls-refs\n")+packet("fetch=shallow filter\n")+flush)
		default:
			oneAtATime.Lock()
			defer oneAtATime.Unlock()
			c.serveBlobs(w, r)
		}
	})
}

func (c Clone) serveBlobs(w http.ResponseWriter, r *http.Request) {
	wanted, err := readWanted(w, r)
	if err != nil {
		http.Error(w, "the request cannot be read", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/x-git-upload-pack-result")
	if len(wanted) > 0 { // otherwise git asks for the refs, of which there are none
		_, _ = io.WriteString(w, packet("packfile\n"))
		if (repo.History{Mirror: c.Mirror}).WriteBlobs(r.Context(), packWriter{w}, wanted) != nil {
			_, _ = io.WriteString(w, packet("\x03ralphbot could not get that from the repository's history\n"))
		}
	}
	_, _ = io.WriteString(w, flush)
}

func readWanted(w http.ResponseWriter, r *http.Request) (ids []string, err error) {
	body := r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		body, err = gzip.NewReader(body)
		if err != nil {
			return nil, err
		}
	}
	request, err := io.ReadAll(http.MaxBytesReader(w, body, maxWanted))
	for _, match := range wantLine.FindAllSubmatch(request, -1) {
		ids = append(ids, string(match[1]))
	}
	return ids, err
}

const flush = "0000"

func packet(data string) string { return fmt.Sprintf("%04x%s", len(data)+len(flush), data) }

// packWriter sends a pack in packets of git's first side band.
type packWriter struct{ to io.Writer }

func (p packWriter) Write(data []byte) (int, error) {
	for part := range slices.Chunk(data, maxPacket) {
		if _, err := io.WriteString(p.to, packet("\x01"+string(part))); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
