//! A TCP echo server, with a task or a process for each connection.

use std::io;

use shajara::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::load::{self, Exchange, Port};
use crate::{Sample, Side};

const MESSAGE: &[u8] = b"Sixty-four bytes go out, and the same sixty-four bytes return.\r\n";

pub fn run(side: Side, requests: u32) -> Sample {
    let serve = |port| match side {
        Side::Peer => load::runtime().block_on(with_tokio(port)).unwrap(),
        Side::Shajara => shajara::run(with_shajara(port)).unwrap(),
    };
    let exchange = Exchange {
        request: MESSAGE,
        start: MESSAGE,
        end: b"\n",
    };
    load::measure(serve, &exchange, requests)
}

async fn echo(mut stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut buffer = [0; 1024];
    loop {
        match stream.read(&mut buffer).await? {
            0 => return Ok(()),
            length => stream.write_all(&buffer[..length]).await?,
        }
    }
}

async fn with_tokio(Port { listener, stop }: Port) -> io::Result<()> {
    let listener = TcpListener::from_std(listener)?;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(echo(stream));
        }
    });
    let _ = stop.await;
    Ok(())
}

#[routine]
fn with_shajara(Port { listener, stop }: Port) -> io::Result<()> {
    let listener = TcpListener::from_std(listener)?;
    daemon!(move || {
        while let Ok((stream, _)) = listener.accept().await {
            // A connection fails alone, as a tokio task does.
            spawn!(move || drop(branch!(echo(stream))));
        }
    });
    let _ = stop.await;
    Ok(())
}
