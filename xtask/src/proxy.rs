//! An HTTP proxy on loopback in front of the API server, which counts, delays and breaks requests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::api::Api;

/// A request that reached the proxy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seen {
    pub method: String,
    pub path: String,
    /// The size of the answer's body.
    pub bytes: usize,
}

impl Seen {
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.path.contains("dryRun")
    }
}

/// What the proxy does with a request.
#[derive(Clone, Debug)]
pub enum Treatment {
    Pass,
    /// Passes it on after a wait.
    Delay(Duration),
    /// Answers with this status, these header lines and this body, and does not pass it on.
    Answer(u16, &'static str, String),
    /// Passes it on with the first text replaced by the second, as a mutating webhook would have it.
    Rewrite(&'static str, &'static str),
    /// Hangs up, and does not pass it on.
    Reset,
    /// Passes it on, and hangs up before the answer.
    LoseReply,
}

impl Treatment {
    /// A failure as Kubernetes would word it.
    pub fn status(code: u16, reason: &str) -> Self {
        let status = serde_json::json!({
            "kind": "Status",
            "code": code,
            "reason": reason,
            "message": "injected",
        });
        Self::Answer(code, "", status.to_string())
    }
}

type Rule = Arc<dyn Fn(&Seen) -> Treatment + Send + Sync>;

struct Shared {
    upstream: Api,
    rule: Mutex<Rule>,
    seen: Mutex<Vec<Seen>>,
    stopped: AtomicBool,
    /// How often the open connections have been silenced.
    silences: AtomicUsize,
}

/// Stops taking connections when it is dropped.
pub struct Proxy {
    address: std::net::SocketAddr,
    shared: Arc<Shared>,
}

impl Proxy {
    /// Passes requests, with their own credentials, on through `upstream`.
    pub fn start(upstream: Api) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let address = listener.local_addr()?;
        let rule: Mutex<Rule> = Mutex::new(Arc::new(|_| Treatment::Pass));
        let shared = Arc::new(Shared {
            upstream,
            rule,
            seen: Mutex::default(),
            stopped: false.into(),
            silences: 0.into(),
        });
        let state = shared.clone();
        std::thread::spawn(move || {
            let open = |_: &_| !state.stopped.load(Ordering::Relaxed);
            for stream in listener.incoming().take_while(open).flatten() {
                let state = state.clone();
                // An error here is a client that has gone.
                std::thread::spawn(move || state.serve(&stream));
            }
        });
        Ok(Self { address, shared })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Decides from now on what becomes of each request.
    pub fn treat(&self, rule: impl Fn(&Seen) -> Treatment + Send + Sync + 'static) {
        *lock(&self.shared.rule) = Arc::new(rule);
    }

    /// As [`Self::treat`], and holds back the first request that `is_held` picks until the [`Pause`] ends.
    pub fn pause_at(
        &self,
        is_held: impl Fn(&Seen) -> bool + Send + Sync + 'static,
        rule: impl Fn(&Seen) -> Treatment + Send + Sync + 'static,
    ) -> Pause {
        let (arrive, arrival) = mpsc::channel();
        let (end, ended) = mpsc::channel();
        let unused = Mutex::new(Some(ended));
        self.treat(move |request| {
            let ended = lock(&unused).take_if(|_| is_held(request));
            if let Some(ended) = ended {
                let _ = arrive.send(());
                let _ = ended.recv();
            }
            rule(request)
        });
        Pause { arrival, _end: end }
    }

    pub fn pass_all(&self) {
        self.treat(|_| Treatment::Pass);
    }

    /// Makes each open connection pass nothing more in either direction. New ones work.
    pub fn silence_open_connections(&self) {
        self.shared.silences.fetch_add(1, Ordering::Relaxed);
    }

    /// The requests since the last call.
    pub fn take_seen(&self) -> Vec<Seen> {
        std::mem::take(&mut lock(&self.shared.seen))
    }
}

/// Holds back one request, which goes on when this is dropped.
pub struct Pause {
    arrival: mpsc::Receiver<()>,
    _end: mpsc::Sender<()>,
}

impl Pause {
    /// Waits for the request, and lets it go on after `work`.
    pub fn during(self, work: impl FnOnce()) -> Result<()> {
        self.arrival.recv_timeout(Duration::from_mins(1)).context("the request never came")?;
        work();
        Ok(())
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::Relaxed);
        let _ = TcpStream::connect(self.address);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Request {
    seen: Seen,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Shared {
    fn serve(&self, mut stream: &TcpStream) -> Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);
        let silences = self.silences.load(Ordering::Relaxed);
        let is_silent = || self.silences.load(Ordering::Relaxed) != silences;
        loop {
            let Request { seen, headers, mut body } = read_request(&mut reader)?;
            if is_silent() {
                continue;
            }
            let place = {
                let mut all = lock(&self.seen);
                all.push(seen.clone());
                all.len() - 1
            };
            let rule = lock(&self.rule).clone();
            let forward = |body: &[u8]| self.upstream.raw(&seen.method, &seen.path, &headers, body);
            match rule(&seen) {
                Treatment::Pass => {}
                Treatment::Delay(wait) => std::thread::sleep(wait),
                Treatment::Answer(code, headers, body) => {
                    write!(
                        stream,
                        "HTTP/1.1 {code} X\r\n{headers}content-length: {}\r\n\r\n{body}",
                        body.len()
                    )?;
                    continue;
                }
                Treatment::Rewrite(from, to) => {
                    body = String::from_utf8_lossy(&body).replace(from, to).into_bytes();
                }
                Treatment::Reset => return Ok(()),
                Treatment::LoseReply => return forward(&body).map(drop),
            }
            let bytes = relay(forward(&body)?, stream, is_silent)?;
            if let Some(entry) = lock(&self.seen).get_mut(place).filter(|entry| **entry == seen) {
                entry.bytes = bytes;
            }
        }
    }
}

fn read_request(reader: &mut impl BufRead) -> Result<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        anyhow::ensure!(reader.read_until(b'\n', &mut head)? > 0, "the client has hung up");
    }
    let mut fields = [httparse::EMPTY_HEADER; 32];
    let mut parsed = httparse::Request::new(&mut fields);
    parsed.parse(&head)?;
    let (method, path) = parsed.method.zip(parsed.path).context("no request line")?;
    let mut headers = Vec::new();
    let mut length = 0;
    for field in &*parsed.headers {
        let name = field.name.to_lowercase();
        let value = String::from_utf8_lossy(field.value).into_owned();
        match name.as_str() {
            "content-length" => length = value.parse()?,
            "host" | "connection" | "accept-encoding" => {}
            _ => headers.push((name, value)),
        }
    }
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    Ok(Request { seen: Seen { method: method.into(), path: path.into(), bytes: 0 }, headers, body })
}

/// Sends `response` on in chunks as they come, which a watch needs. Returns the size of its body.
fn relay(
    response: ureq::http::Response<ureq::Body>,
    mut stream: &TcpStream,
    is_silent: impl Fn() -> bool,
) -> Result<usize> {
    let (head, body) = response.into_parts();
    let mut out =
        format!("HTTP/1.1 {}\r\ntransfer-encoding: chunked\r\n", head.status).into_bytes();
    for name in ["content-type", "retry-after", "warning"] {
        for value in head.headers.get_all(name) {
            write!(out, "{name}: {}\r\n", value.to_str()?)?;
        }
    }
    out.extend(b"\r\n");
    stream.write_all(&out)?;
    let mut body = body.into_reader();
    let mut buffer = vec![0; 1 << 16];
    let mut total = 0;
    loop {
        let size = body.read(&mut buffer)?;
        if is_silent() {
            return Ok(total);
        }
        stream
            .write_all(&[format!("{size:x}\r\n").as_bytes(), &buffer[..size], b"\r\n"].concat())?;
        total += size;
        if size == 0 {
            return Ok(total);
        }
    }
}
