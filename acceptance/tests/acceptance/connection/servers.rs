//! A proxy and an OIDC issuer on loopback, which note how they were used.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<BTreeSet<String>>>);

impl Log {
    fn note(&self, event: &str) {
        self.0.lock().unwrap().insert(event.trim().to_owned());
    }

    pub fn take(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

type Client = BufReader<TcpStream>;

fn serve(handle: impl Fn(Client) -> io::Result<()> + Clone + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handle = handle.clone();
            thread::spawn(move || handle(BufReader::new(stream)));
        }
    });
    address
}

/// A proxy that speaks HTTP and SOCKS5. Whatever it is asked for, it connects to `upstream`.
pub fn proxy(upstream: SocketAddr, log: &Log) -> SocketAddr {
    let log = log.clone();
    serve(move |mut client| {
        if client.fill_buf()?.starts_with(&[5]) {
            log.note(&format!("socks {}", socks_handshake(&mut client)?));
        } else {
            log.note(&format!("tunnel {}", Head::read(&mut client)?.login("proxy-authorization")));
            client.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        }
        let mut server = TcpStream::connect(upstream)?;
        let (mut from_server, mut to_client) = (server.try_clone()?, client.get_ref().try_clone()?);
        thread::spawn(move || io::copy(&mut from_server, &mut to_client));
        io::copy(&mut client, &mut server)?;
        server.shutdown(Shutdown::Both)
    })
}

/// Answers a SOCKS5 client up to its request for a host name, and returns its `user:password`.
fn socks_handshake(client: &mut Client) -> io::Result<String> {
    const PASSWORD_METHOD: u8 = 2;
    let after = |client: &mut Client, skipped: usize| {
        let mut head = vec![0; skipped + 1];
        client.read_exact(&mut head)?;
        let mut field = vec![0; head[skipped].into()];
        client.read_exact(&mut field).map(|()| field)
    };
    let mut login = Vec::new();
    if after(client, 1)?.contains(&PASSWORD_METHOD) {
        client.get_mut().write_all(&[5, PASSWORD_METHOD])?;
        login = [after(client, 1)?, after(client, 0)?].join(&b':');
        client.get_mut().write_all(&[1, 0])?;
    } else {
        client.get_mut().write_all(&[5, 0])?;
    }
    let _host = after(client, 4)?;
    let mut port = [0; 2];
    client.read_exact(&mut port)?;
    client.get_mut().write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0])?;
    Ok(String::from_utf8_lossy(&login).into_owned())
}

/// An issuer that exchanges the refresh token `first` for `id_token` and the refresh token
/// `second`. Like some real ones, it takes the client's secret only in the form.
pub fn issuer(id_token: String, log: &Log) -> SocketAddr {
    let log = log.clone();
    serve(move |mut client| {
        let head = Head::read(&mut client)?;
        let mut form = vec![0; head.header("content-length").parse().unwrap_or(0)];
        client.read_exact(&mut form)?;
        let form = String::from_utf8_lossy(&form);
        let has = |field| form.split('&').any(|given| given == field);
        let (status, answer) = if head.0[0].starts_with("GET /.well-known/openid-configuration ") {
            let address = client.get_ref().local_addr()?;
            (200, json!({ "token_endpoint": format!("http://{address}/token") }))
        } else if has("refresh_token=first") && has("client_secret=s%26") {
            log.note("renewed");
            (200, json!({ "access_token": "a", "id_token": id_token, "refresh_token": "second" }))
        } else {
            (400, json!({ "error": "invalid_grant" }))
        };
        let head = "content-type: application/json\r\nconnection: close";
        write!(client.get_mut(), "HTTP/1.1 {status} \r\n{head}\r\n\r\n{answer}")
    })
}

/// The lines of a request before its body.
struct Head(Vec<String>);

impl Head {
    fn read(client: &mut Client) -> io::Result<Self> {
        let lines = client.lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
        lines.collect::<Result<_, _>>().map(Self)
    }

    fn header(&self, name: &str) -> &str {
        let mut headers = self.0.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
    }

    fn login(&self, header: &str) -> String {
        let login = BASE64_STANDARD.decode(self.header(header).trim_start_matches("Basic "));
        String::from_utf8(login.unwrap()).unwrap()
    }
}
