//! Loads a server on loopback. The load has one thread, and the server others.
//!
//! Each connection sends a request, checks the answer, and sends the next.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::thread;
use std::time::{Duration, Instant};

use futures::future::join_all;
use nix::time::{ClockId, clock_gettime};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use crate::Sample;

const CONNECTIONS: u32 = 32;
/// A run that takes this long has hung.
const LIMIT: Duration = Duration::from_secs(120);

/// What a server is given. It serves until `stop` is ready.
pub struct Port {
    pub listener: TcpListener,
    pub stop: oneshot::Receiver<()>,
}

/// A request, and how its answer starts and ends.
pub struct Exchange {
    pub request: &'static [u8],
    pub start: &'static [u8],
    pub end: &'static [u8],
}

pub fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

/// The processor time of every thread but this one.
fn others_time() -> Duration {
    let read = |clock| Duration::from(clock_gettime(clock).unwrap());
    let own = read(ClockId::CLOCK_THREAD_CPUTIME_ID);
    read(ClockId::CLOCK_PROCESS_CPUTIME_ID) - own
}

pub fn measure(serve: impl FnOnce(Port) + Send, exchange: &Exchange, requests: u32) -> Sample {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    thread::scope(|threads| {
        let (_running, stop) = oneshot::channel();
        threads.spawn(|| serve(Port { listener, stop }));
        let load = async { tokio::time::timeout(LIMIT, load(address, exchange, requests)).await };
        runtime().block_on(load).expect("the server has hung")
    })
}

async fn load(address: SocketAddr, exchange: &Exchange, requests: u32) -> Sample {
    let mut streams = Vec::new();
    for _ in 0..CONNECTIONS {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        converse(&mut stream, exchange, 1).await;
        streams.push(stream);
    }
    let each = requests / CONNECTIONS;
    let (start, processor) = (Instant::now(), others_time());
    join_all(
        streams
            .iter_mut()
            .map(|stream| converse(stream, exchange, each)),
    )
    .await;
    let requests = each * CONNECTIONS;
    Sample {
        time: start.elapsed() * 1000 / requests,
        processor: (others_time() - processor) * 1000 / requests,
    }
}

async fn converse(stream: &mut TcpStream, exchange: &Exchange, requests: u32) {
    let mut answer = Vec::with_capacity(1024);
    for _ in 0..requests {
        stream.write_all(exchange.request).await.unwrap();
        answer.clear();
        while !answer.ends_with(exchange.end) {
            assert_ne!(stream.read_buf(&mut answer).await.unwrap(), 0);
        }
        assert!(answer.starts_with(exchange.start));
    }
}
