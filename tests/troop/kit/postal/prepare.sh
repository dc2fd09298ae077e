#!/bin/sh
# Makes the folders and certificates of a throwaway mail system in the current folder.
new_certificate() {
    openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 "$@"
}
new_certificate -subj /CN=authority -keyout ca.key -out ca.pem
new_certificate -subj /CN=mx.test -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE
printf '%s' 'open "sesame" 42' >password
mkdir mail spool
chown Debian-exim: mail spool server.key
chmod 755 .
