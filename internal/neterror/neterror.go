// Package neterror says in plain words why a server could not be reached.
package neterror

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"syscall"
)

// Why completes a sentence that begins with the server's name. It quotes no part of the error, which may hold a secret address.
func Why(err error) string {
	switch {
	case errors.As(err, new(*net.DNSError)):
		return "has a host name that does not resolve"
	case errors.Is(err, context.DeadlineExceeded):
		return "did not answer in time"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "refused the connection"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "has a certificate that is not trusted"
	}
	return "could not be reached, or hung up"
}
