package signin

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	linkPath = "/auth/link"
	linkLife = 10 * time.Minute
	// maxNext is the longest path to return to after signing in. It has to fit in a cookie.
	maxNext = 1000
)

// Link returns a path that signs the operator in once, within the next few minutes, and leads on to next.
func Link(apiToken, next string, now time.Time) string {
	expires := strconv.FormatInt(now.Add(linkLife).Unix(), 10)
	nonce := rand.Text()
	return linkPath + "?" + url.Values{"expires": {expires}, "nonce": {nonce}, "next": {safeNext(next)}, "signature": {sign(apiToken, "link "+expires+" "+nonce)}}.Encode()
}

func linkIsGood(apiToken string, query url.Values, now time.Time) bool {
	expires, err := strconv.ParseInt(query.Get("expires"), 10, 64)
	return err == nil && now.Unix() < expires && verify(apiToken, "link "+query.Get("expires")+" "+query.Get("nonce"), query.Get("signature"))
}

func sign(key, message string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(message))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// verify checks a signature. It fails for an empty key, with which anyone could sign.
func verify(key, message, signature string) bool {
	return key != "" && hmac.Equal([]byte(sign(key, message)), []byte(signature))
}

// safeNext returns next if it is a path on this site, and else the front page.
// Browsers read a backslash as a slash, and skip tabs and line breaks.
func safeNext(next string) string {
	odd := func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' }
	if _, err := url.Parse(next); err != nil || len(next) > maxNext ||
		!strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.ContainsFunc(next, odd) {
		return "/"
	}
	return next
}
