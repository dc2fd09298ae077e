//! An HTTP server on loopback that records requests and can split, stall or drop a response.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

/// Holds a response back until the test opens it.
#[derive(Debug, Clone, Default)]
pub struct Gate(Arc<AtomicBool>);

impl Gate {
    pub fn open(&self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

#[derive(Debug, Clone)]
pub enum Part {
    /// Sent as one chunk. The headers go out with the first.
    Bytes(Vec<u8>),
    Wait(Gate),
    #[allow(dead_code, reason = "only benchmarks may depend on time")]
    Pause(std::time::Duration),
    /// Closes the connection with the response unfinished.
    HangUp,
}

#[derive(Debug, Clone)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub parts: Vec<Part>,
}

impl Response {
    pub fn stream(parts: impl IntoIterator<Item = Part>) -> Self {
        Self { status: 200, headers: Vec::new(), parts: parts.into_iter().collect() }
    }

    pub fn bytes(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, ..Self::stream([Part::Bytes(body.into())]) }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::bytes(status, body.to_string()).header("content-type", "application/json")
    }

    /// With a `content-length`, the body is not chunked.
    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_lowercase(), value.to_string()));
        self
    }
}

type Handler = dyn Fn(&Request) -> Response + Send + Sync;

pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    handler: Box<Handler>,
    requests: Mutex<Vec<Request>>,
    stopped: AtomicBool,
}

impl Server {
    pub fn start(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared {
            handler: Box::new(handler),
            requests: Mutex::default(),
            stopped: AtomicBool::default(),
        });
        let serving = shared.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if serving.stopped.load(Ordering::SeqCst) {
                    return;
                }
                let serving = serving.clone();
                thread::spawn(move || serving.serve(stream));
            }
        });
        Self { address, shared }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

/// The address of a loopback port that was free a moment ago and that nothing listens on.
pub fn dead_url() -> String {
    format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap())
}

impl Shared {
    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream.try_clone()?);
        loop {
            let request = read_request(&mut reader)?;
            self.requests.lock().unwrap().push(request.clone());
            self.respond(&mut stream, (self.handler)(&request), request.method == "HEAD")?;
        }
    }

    fn respond(
        &self,
        stream: &mut TcpStream,
        response: Response,
        head_only: bool,
    ) -> io::Result<()> {
        let chunked = response.headers.iter().all(|(name, _)| name != "content-length");
        let mut head = format!("HTTP/1.1 {} Scripted\r\n", response.status);
        response.headers.iter().for_each(|(name, value)| head += &format!("{name}: {value}\r\n"));
        head += if chunked { "transfer-encoding: chunked\r\n\r\n" } else { "\r\n" };
        let mut pending = head.into_bytes();
        if head_only {
            return stream.write_all(&pending);
        }
        for part in response.parts {
            match part {
                Part::Bytes(bytes) if bytes.is_empty() => {}
                Part::Bytes(bytes) => {
                    let size = format!("{:x}\r\n", bytes.len());
                    let framed = [size.as_bytes(), &bytes, b"\r\n"];
                    pending.extend(if chunked { framed.concat() } else { bytes });
                    stream.write_all(&std::mem::take(&mut pending))?;
                }
                Part::Wait(gate) => super::wait_until("the gate opens", || {
                    gate.0.load(Ordering::SeqCst) || self.stopped.load(Ordering::SeqCst)
                }),
                Part::Pause(time) => thread::sleep(time),
                Part::HangUp => return Err(io::ErrorKind::ConnectionAborted.into()),
            }
        }
        pending.extend(if chunked { &b"0\r\n\r\n"[..] } else { b"" });
        stream.write_all(&pending)
    }
}

fn read_request(reader: &mut BufReader<TcpStream>) -> io::Result<Request> {
    let start = read_line(reader)?;
    let mut words = start.split(' ').map(String::from);
    let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let mut headers = BTreeMap::new();
    while let Some((name, value)) = read_line(reader)?.split_once(':') {
        headers.insert(name.to_lowercase(), value.trim().to_owned());
    }
    let mut body = Vec::new();
    if let Some(length) = headers.get("content-length") {
        reader.take(length.parse().unwrap()).read_to_end(&mut body)?;
    } else if headers.contains_key("transfer-encoding") {
        loop {
            let size = u64::from_str_radix(&read_line(reader)?, 16).unwrap();
            reader.take(size).read_to_end(&mut body)?;
            read_line(reader)?;
            if size == 0 {
                break;
            }
        }
    }
    Ok(Request { method, path, headers, body })
}

fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    reader.lines().next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
}
