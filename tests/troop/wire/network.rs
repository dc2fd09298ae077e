//! Proxies and private certificate authorities.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::chat;
use super::vendor::Vendor;
use crate::kit::server::dead_url;
use crate::kit::{Rig, assert_has, assert_lacks};

#[test]
fn a_remote_server_is_reached_by_proxy_and_a_local_one_is_not() {
    let mut vendor = Vendor::new("openai", "");
    vendor.rig.env.push(("HTTP_PROXY".into(), vendor.server.url().into()));
    vendor.ask([chat::answer("Hi.")], &[]).ok();
    vendor.configure("openai", "http://models.test", "");
    vendor.ask([chat::answer("Hi.")], &[]).ok();
    let paths: Vec<_> = vendor.posts().into_iter().map(|post| post.path).collect();
    assert_eq!(paths, ["/v1/chat/completions", "http://models.test/v1/chat/completions"]);
}

#[test]
#[ignore = "needs IPv6 sockets"]
fn no_proxy_exempts_a_host() {
    let mut vendor = Vendor::new("openai", "");
    // The same server, under an address that does not count as this machine's.
    vendor.configure("openai", &vendor.server.url().replace("127.0.0.1", "[::ffff:127.0.0.1]"), "");
    vendor.rig.env.push(("HTTP_PROXY".into(), dead_url().into()));
    assert_has(&vendor.ask([], &[]).exits(1).stderr, "cannot reach");
    vendor.rig.env.push(("NO_PROXY".into(), "::ffff:127.0.0.1".into()));
    vendor.ask([chat::answer("Hi.")], &[]).ok();
}

#[test]
#[ignore = "needs openssl, and Linux for SSL_CERT_FILE"]
fn https_goes_through_a_tunnel_and_trusts_only_a_named_authority() {
    let rig = Rig::new();
    rig.configure("[providers.x]\nkind = 'openai'\nurl = 'https://models.test'");
    let (proxy, tunnels) = start_tunnel(certify(&rig.root));
    let authority = rig.root.join("ca.pem");
    let ask = ["-p", "hi", "--provider", "x"];

    let rig = rig.with_env("HTTPS_PROXY", proxy);
    let refused = rig.run(&ask).exits(1);
    assert_has(&refused.stderr, "SSL_CERT_FILE");
    assert_lacks(&refused.stdout, "Secure.");
    assert_eq!(rig.with_env("SSL_CERT_FILE", authority).run(&ask).ok().stdout, "Secure.\n");
    assert_has(&tunnels.lock().unwrap()[0], "CONNECT models.test:443");
}

/// Makes an authority in `ca.pem`, and a server that it has signed for `models.test`.
fn certify(folder: &Path) -> Arc<ServerConfig> {
    let common = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    for rest in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=models.test -keyout host.key -out host.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=DNS:models.test -addext basicConstraints=CA:FALSE",
    ] {
        let args = common.split(' ').chain(rest.split(' '));
        let made = Command::new("openssl").args(args).current_dir(folder).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    }
    let chain = vec![CertificateDer::from_pem_file(folder.join("host.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(folder.join("host.key")).unwrap();
    #[expect(deprecated, reason = "the other provider needs cmake to build")]
    let builder = ServerConfig::builder();
    Arc::new(builder.with_no_client_auth().with_single_cert(chain, key).unwrap())
}

/// A proxy that is itself the server at the end of each tunnel. Returns its URL and its log.
fn start_tunnel(tls: Arc<ServerConfig>) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let tunnels = Arc::new(Mutex::new(Vec::new()));
    let log = tunnels.clone();
    let serve = move |mut socket: TcpStream| -> std::io::Result<()> {
        let head = read_request(&mut socket)?;
        log.lock().unwrap().push(head);
        socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let mut secure = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
        read_request(&mut secure)?;
        let body = r#"{"choices": [{"message": {"content": "Secure."}, "finish_reason": "stop"}]}"#;
        let length = body.len();
        write!(
            secure,
            "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
        )?;
        secure.flush()
    };
    // A handshake that troop refuses ends only its own tunnel.
    thread::spawn(move || listener.incoming().flatten().for_each(|socket| _ = serve(socket)));
    (url, tunnels)
}

/// Returns the head.
fn read_request(stream: &mut impl Read) -> std::io::Result<String> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head)? > 0 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.read_exact(&mut vec![0; length.unwrap_or(0)])?;
    Ok(head)
}
