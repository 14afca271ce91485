//! Serves some files on loopback, in place of a registry or a maker's site.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use anyhow::Result;

/// Serves what `files` gives for the server's URL, each by its path, until this process ends. Gives
/// that URL.
pub fn serve(files: impl FnOnce(&str) -> HashMap<String, Vec<u8>>) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    let files = files(&url);
    let answer = move |mut stream: TcpStream| {
        let head: Vec<_> = BufReader::new(&stream)
            .lines()
            .map_while(Result::ok)
            .take_while(|it| !it.is_empty())
            .collect();
        let file = head.first().and_then(|it| files.get(it.split(' ').nth(1)?));
        let (status, body) = file.map_or(("404 Not Found", &[][..]), |it| ("200 OK", it));
        write!(
            stream,
            "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
            body.len()
        )?;
        stream.write_all(body)
    };
    // An error is a client that has gone.
    std::thread::spawn(move || listener.incoming().flatten().for_each(|it| drop(answer(it))));
    Ok(url)
}
