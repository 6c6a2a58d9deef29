//! The round trip of a socket on one thread, alone and beside a launch that is always ready.

use std::time::{Duration, Instant};

use shajara::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::{Sample, Side, load};

/// How long the launch computes between two suspensions.
const STEP: Duration = Duration::from_micros(10);

pub fn run(side: Side, trips: u32) -> Sample {
    let runtime = load::runtime();
    let mut client = runtime.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await;
        let (mut server, _) = listener.accept().await.unwrap();
        tokio::spawn(async move {
            while let Ok(byte) = server.read_u8().await {
                server.write_u8(byte).await.unwrap();
            }
        });
        client.unwrap()
    });
    if let Side::Shajara = side {
        runtime.spawn(busy());
    }
    let trips_of_a_task = async move {
        for _ in 0..trips {
            client.write_u8(7).await.unwrap();
            assert_eq!(client.read_u8().await.unwrap(), 7);
        }
    };
    Sample::of(trips, || {
        runtime.block_on(runtime.spawn(trips_of_a_task)).unwrap()
    })
}

#[routine]
async fn busy() {
    loop {
        let start = Instant::now();
        while start.elapsed() < STEP {}
        cede!();
    }
}
