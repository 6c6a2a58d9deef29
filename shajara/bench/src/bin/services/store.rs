//! A key-value server on every core. tokio's tasks share the store through an `Arc`, and the items of
//! `serve!` borrow it.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use shajara::prelude::*;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;

use crate::load::{self, Exchange, Port};
use crate::{Sample, Side};

type Store = Mutex<HashMap<String, String>>;

pub fn run(side: Side, requests: u32) -> Sample {
    let serve = |port| {
        let runtime = Runtime::new().unwrap();
        match side {
            Side::Peer => runtime.block_on(with_tokio(port)).unwrap(),
            Side::Shajara => runtime
                .block_on(shajara::launch(with_shajara(port)))
                .unwrap(),
        }
    };
    let exchange = Exchange {
        request: b"tea=green\n",
        start: b"green",
        end: b"\n",
    };
    load::measure(serve, &exchange, requests)
}

/// Sets each `key=value` that the client sends, and answers with the value that it had.
async fn converse(stream: TcpStream, store: &Store) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (mut stream, mut line) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut line).await? > 0 {
        let (key, value) = line.split_once('=').ok_or(io::ErrorKind::InvalidData)?;
        let old = store.lock().unwrap().insert(key.into(), value.into());
        stream
            .write_all(old.as_deref().unwrap_or(value).as_bytes())
            .await?;
        line.clear();
    }
    Ok(())
}

async fn with_tokio(Port { listener, stop }: Port) -> io::Result<()> {
    let (listener, store) = (TcpListener::from_std(listener)?, Arc::<Store>::default());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let store = store.clone();
            tokio::spawn(async move { converse(stream, &store).await });
        }
    });
    let _ = stop.await;
    Ok(())
}

#[routine]
fn with_shajara(Port { listener, stop }: Port) -> Result<()> {
    let (listener, store) = (TcpListener::from_std(listener)?, Store::default());
    let clients = flow!(|| {
        while let Ok((stream, _)) = listener.accept().await {
            emit!(stream);
        }
    });
    race!(
        || serve!(clients, parallel, |stream| converse(stream, &store).await),
        || _ = stop.await
    )?;
    Ok(())
}
