//! `chat` keeps its clients apart, and says goodbye to each.

use std::net::SocketAddr;

use rustix::process::Signal;
use shajara::prelude::*;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpSocket;
use tokio::process::Child;

use crate::support::*;

struct Guest(BufReader<tokio::net::TcpStream>);

impl Guest {
    #[routine]
    fn join(address: SocketAddr) -> Result<Self> {
        let socket = TcpSocket::new_v4()?;
        // A fixed buffer bounds what it takes to clog a guest that does not read.
        socket.set_recv_buffer_size(1 << 16)?;
        let mut guest = Self(BufReader::new(socket.connect(address).await?));
        assert!(guest.hear().await?.ends_with(" joined"));
        Ok(guest)
    }

    /// Gives an empty line at the end of the stream.
    #[routine]
    fn hear(&mut self) -> Result<String> {
        let mut line = String::new();
        timeout!(PATIENCE, self.0.read_line(&mut line))?;
        Ok(line.trim_end().to_owned())
    }

    /// Hears every line that is left, and hangs up.
    #[routine]
    fn hear_out(mut self) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        loop {
            match self.hear().await? {
                line if line.is_empty() => return Ok(lines),
                line => lines.push(line),
            }
        }
    }

    async fn say(&mut self, line: impl AsRef<[u8]>) -> std::io::Result<()> {
        self.0.write_all(&[line.as_ref(), b"\n"].concat()).await
    }
}

#[routine]
fn start(farewell: &str) -> Result<(Child, SocketAddr)> {
    start_server(command(env!("CARGO_BIN_EXE_chat")).args(["--farewell", farewell])).await
}

const GOODBYE: &str = "* goodbye: the server is shutting down";

#[shajara::test(real_clock)]
fn a_failure_or_a_panic_ends_one_connection_alone() -> Result<()> {
    let (program, address) = start("10min").await?;
    let mut witness = Guest::join(address).await?;
    let endings: [(&[u8], &str); 5] = [
        (b"/panic", "panicked: guest2 asked for it"),
        (&[b'x'; 5000], "max line length exceeded"),
        (&[b'x'; 4097], "max line length exceeded"),
        (b"\xff\xfe", "Unable to decode input as UTF8"),
        (b"/quit", "come again"),
    ];
    for (number, (line, reason)) in (2..).zip(endings) {
        let mut guest = Guest::join(address).await?;
        guest.say(line).await?;
        assert_eq!(guest.hear_out().await?, [format!("* goodbye: {reason}")]);
        assert_eq!(witness.hear().await?, format!("* guest{number} joined"));
        assert_eq!(witness.hear().await?, format!("* guest{number} left"));
    }

    let reset = Guest::join(address).await?;
    rustix::net::sockopt::set_socket_linger(reset.0.get_ref(), Some(std::time::Duration::ZERO))?;
    drop(reset);
    assert_eq!(witness.hear().await?, "* guest7 joined");
    assert_eq!(witness.hear().await?, "* guest7 left");

    witness.say("still\x1b[2Jhere").await?;
    assert_eq!(witness.hear().await?, "guest1: still [2Jhere");
    let (end, last) = all!(stop(program, Signal::INT), witness.hear_out())?;
    assert_eq!(
        (shell_status(end.status), last),
        (Some(130), vec![GOODBYE.to_owned()])
    );
    let log = String::from_utf8(end.stderr)?;
    assert!(
        log.contains("failed: panicked: guest2") && log.contains("in scope `guest2`"),
        "{log}"
    );
    Ok(())
}

#[shajara::test(real_clock)]
fn the_longest_line_may_end_in_lf_or_crlf() -> Result<()> {
    let (_program, address) = start("10min").await?;
    let (mut guest, line) = (Guest::join(address).await?, "x".repeat(4096));
    for ending in ["", "\r"] {
        guest.say(format!("{line}{ending}")).await?;
        assert_eq!(guest.hear().await?, format!("guest1: {line}"));
    }
    guest.say(format!("{line}x\r")).await?;
    assert_eq!(
        guest.hear_out().await?,
        ["* goodbye: max line length exceeded"]
    );
    Ok(())
}

/// Says more than a guest's socket buffers and its backlog can hold, and hears each line back.
#[routine]
fn flood(talker: &mut Guest) -> Result<()> {
    for number in 0..3000 {
        let line = format!("{number:04000}");
        talker.say(&line).await?;
        assert_eq!(talker.hear().await?, format!("guest2: {line}"));
    }
    Ok(())
}

#[shajara::test(real_clock)]
fn a_slow_reader_misses_lines_and_holds_nobody_up() -> Result<()> {
    let (program, address) = start("10min").await?;
    let mut slow = Guest::join(address).await?;
    let mut talker = Guest::join(address).await?;
    flood(&mut talker).await?;
    while !slow.hear().await?.starts_with("* you missed ") {}

    // It is clogged again, in the middle of a line, when the server stops.
    flood(&mut talker).await?;
    let (end, lines, _) = all!(
        stop(program, Signal::TERM),
        slow.hear_out(),
        talker.hear_out()
    )?;
    assert_eq!(shell_status(end.status), Some(143));
    assert_eq!(lines.last().unwrap(), GOODBYE);
    Ok(())
}

#[shajara::test(real_clock)]
fn a_client_that_never_reads_delays_shutdown_only_by_the_farewell() -> Result<()> {
    let (program, address) = start("50ms").await?;
    let _stuck = Guest::join(address).await?;
    flood(&mut Guest::join(address).await?).await?;
    let end = timeout!(PATIENCE, stop(program, Signal::TERM))?;
    assert_eq!(shell_status(end.status), Some(143));
    Ok(())
}

#[shajara::test(real_clock)]
fn every_client_gets_a_goodbye_at_shutdown_even_while_it_talks() -> Result<()> {
    let (program, address) = start("10min").await?;
    let mut guests = each!(0..50, limit = 1, |_| Guest::join(address))?;
    for guest in &mut guests {
        guest.say("one\ntwo\nthree").await?;
    }
    let (end, heard) = all!(stop(program, Signal::TERM), || {
        each!(guests, |guest| guest.hear_out())
    })?;
    assert_eq!(
        (shell_status(end.status), &*end.stderr),
        (Some(143), &b""[..])
    );
    let last: Vec<_> = heard.iter().map(|lines| lines.last().unwrap()).collect();
    assert_eq!(last, [GOODBYE; 50]);
    Ok(())
}
