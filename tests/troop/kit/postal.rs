//! A real mail system on loopback: Exim takes mail over SMTP, and Dovecot serves it over IMAP.
//! Both need root. Exim has no way to send anything on: it delivers every address here.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use lettre::address::Envelope;
use lettre::transport::smtp::authentication::Credentials;
use lettre::{SmtpTransport, Transport};
use tempfile::TempDir;

use super::wait_until;

pub const PASSWORD: &str = "open \"sesame\" 42";

pub struct Postal {
    folder: TempDir,
    is_encrypted: bool,
    /// IMAP and SMTP, and then each with TLS from the start.
    pub ports: [u16; 4],
    servers: Vec<Child>,
}

impl Postal {
    pub fn start() -> Self {
        Self::start_with(false)
    }

    /// Its certificate is signed by [`Self::authority`].
    pub fn encrypted() -> Self {
        Self::start_with(true)
    }

    fn start_with(is_encrypted: bool) -> Self {
        let listeners = [(); 4].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = listeners.map(|listener| listener.local_addr().unwrap().port());
        let folder = tempfile::Builder::new().prefix("troop-postal-").tempdir().unwrap();
        let mut postal = Self { folder, is_encrypted, ports, servers: Vec::new() };
        postal.shell(include_str!("postal/prepare.sh"));
        postal.launch("exim4", &["-bdf", "-C"], include_str!("postal/exim.conf"), ports[1]);
        postal.launch_dovecot();
        postal
    }

    fn shell(&self, script: &str) {
        let output =
            Command::new("sh").args(["-ec", script]).current_dir(&self.folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    fn launch_dovecot(&mut self) {
        self.launch("dovecot", &["-F", "-c"], include_str!("postal/dovecot.conf"), self.ports[0]);
    }

    fn launch(&mut self, program: &str, flags: &[&str], template: &str, port: u16) {
        let [imap, smtp, imaps, smtps] = self.ports.map(|port| port.to_string());
        let (ssl, hosts) = if self.is_encrypted { ("yes", "*") } else { ("no", "") };
        let values = [
            ("DIR", self.folder.path().to_str().unwrap()),
            ("IMAP", &imap),
            ("SMTP", &smtp),
            ("IMAPS", &imaps),
            ("SMTPS", &smtps),
            ("SSL", ssl),
            ("TLS_HOSTS", hosts),
        ];
        let fill =
            |text: String, (name, value): &(&str, &str)| text.replace(&format!("@{name}@"), value);
        let file = self.folder.path().join(format!("{program}.conf"));
        fs::write(&file, values.iter().fold(template.into(), fill)).unwrap();
        let mut command = Command::new(format!("/usr/sbin/{program}"));
        let mut server = command.args(flags).arg(file).spawn().unwrap();
        wait_until(&format!("{program} listens"), || {
            assert_eq!(server.try_wait().unwrap(), None, "{program} has stopped");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        self.servers.push(server);
    }

    fn stop_last(&mut self) -> Option<()> {
        let mut server = self.servers.pop()?;
        let _ = Command::new("kill").arg(server.id().to_string()).status();
        server.wait().ok().map(drop)
    }

    pub fn restart_imap(&mut self) {
        self.shell("doveadm -c dovecot.conf kick '*' || true");
        self.stop_last();
        self.launch_dovecot();
    }

    /// A way to the SMTP server, as `--set` takes it, on which the first mail's receipt is lost.
    pub fn lossy_smtp(&self) -> String {
        let (listener, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.ports[1]);
        let setting = format!("smtp=smtp://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            for (number, client) in listener.incoming().flatten().enumerate() {
                let server = Arc::new(TcpStream::connect(("127.0.0.1", port)).unwrap());
                let (client, is_cut) = (Arc::new(client), Arc::new(AtomicBool::default()));
                let (from, to, cuts) = (client.clone(), server.clone(), is_cut.clone());
                thread::spawn(move || {
                    relay(&from, &to, |said| {
                        cuts.fetch_or(number == 0 && said.ends_with(b"\r\n.\r\n"), SeqCst);
                        true
                    })
                });
                thread::spawn(move || relay(&server, &client, |_| !is_cut.load(SeqCst)));
            }
        });
        setting
    }

    /// For `SSL_CERT_FILE`.
    pub fn authority(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    pub fn address(&self, user: &str) -> String {
        format!("{user}@{user}.test")
    }

    /// What follows `troop channel add`.
    pub fn add_args(&self, user: &str) -> Vec<String> {
        let ([imap, smtp, ..], address) = (self.ports, self.address(user));
        let args = format!(
            "email --url imap://127.0.0.1:{imap} --set smtp=smtp://127.0.0.1:{smtp} \
             --set address={address} --set authserv=mx.test"
        );
        args.split(' ').map(String::from).collect()
    }

    /// `mail` follows the From and To lines. Exim reports that DMARC has passed if `login` is the
    /// author, and otherwise that it has failed.
    pub fn submit(&self, login: &str, from: &str, to: &str, mail: impl AsRef<[u8]>) {
        let [login, from, to] = [login, from, to].map(|user| self.address(user));
        let envelope = Envelope::new(from.parse().ok(), vec![to.parse().unwrap()]).unwrap();
        let head = format!("From: A Person <{from}>\r\nTo: {to}\r\n");
        let server = SmtpTransport::builder_dangerous("127.0.0.1").port(self.ports[1]);
        let server = server.credentials(Credentials::new(login, PASSWORD.into())).build();
        server.send_raw(&envelope, &[head.as_bytes(), mail.as_ref()].concat()).unwrap();
    }

    /// As the server has stored them, in no order.
    pub fn inbox(&self, user: &str) -> Vec<String> {
        let home = self.folder.path().join("mail").join(user);
        let files = ["new", "cur"].into_iter().flat_map(|it| fs::read_dir(home.join(it))).flatten();
        let mail = files.flatten().flat_map(|file| fs::read(file.path()));
        mail.map(|bytes| String::from_utf8_lossy(&bytes).into()).collect()
    }

    #[track_caller]
    pub fn wait_for(&self, user: &str, part: &str) -> String {
        let mut found = None;
        wait_until(&format!("{user} has mail with {part:?}"), || {
            found = self.inbox(user).into_iter().find(|mail| mail.contains(part));
            found.is_some()
        });
        found.unwrap()
    }
}

/// `goes_on` is shown all that has been said, before the last of it is passed on.
fn relay(
    mut from: &TcpStream,
    mut to: &TcpStream,
    goes_on: impl Fn(&[u8]) -> bool,
) -> io::Result<()> {
    let (mut said, mut chunk) = (Vec::new(), [0; 4096]);
    while let count @ 1.. = from.read(&mut chunk)? {
        said.extend(&chunk[..count]);
        if !goes_on(&said) {
            break;
        }
        to.write_all(&chunk[..count])?;
    }
    to.shutdown(Shutdown::Both)
}

impl Drop for Postal {
    fn drop(&mut self) {
        while self.stop_last().is_some() {}
    }
}
