//! One connection, from its welcome to its goodbye.

use futures_util::{SinkExt, StreamExt};
use shajara::prelude::*;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec, LinesCodecError};

use crate::Room;

/// In bytes, without the line's ending.
const LONGEST_LINE: usize = 4096;

type Input = FramedRead<OwnedReadHalf, LinesCodec>;
/// It keeps what a cancelled write left over, so the goodbye never lands in the middle of a line.
type Output = FramedWrite<OwnedWriteHalf, LinesCodec>;

#[routine]
pub fn serve(stream: TcpStream, name: &str, room: &Room) -> Result<()> {
    stream.set_nodelay(true)?;
    let (reader, writer) = stream.into_split();
    // The codec counts the CR of a CRLF.
    let mut input = FramedRead::new(reader, LinesCodec::new_with_max_length(LONGEST_LINE + 1));
    let mut output = FramedWrite::new(writer, LinesCodec::new());

    let mut reason = String::from("the server is shutting down");
    defer!({
        // The client may have gone, or may not be reading. Neither is the server's failure.
        let _ = timeout!(room.farewell, say_goodbye(&mut input, &mut output, &reason));
    });

    let lines = room.lines.subscribe();
    room.say(format!("* {name} joined"));
    defer!(room.say(format!("* {name} left")));

    let outcome = race!(talk(&mut input, name, room), listen(&mut output, lines));
    reason = match outcome.as_ref().map_err(|error| error.failures().first()) {
        Err(Some(failure)) => failure.error().to_string(),
        _ => String::from("come again"),
    };
    Ok(outcome?)
}

/// Passes the client's lines to the room, until it has no more.
#[routine]
fn talk(input: &mut Input, name: &str, room: &Room) -> Result<()> {
    while let Some(line) = input.next().await {
        match line?.as_str() {
            text if text.len() > LONGEST_LINE => Err(LinesCodecError::MaxLineLengthExceeded)?,
            "/quit" => break,
            "/panic" => panic!("{name} asked for it"),
            // Control characters would reach the others' terminals.
            text => room.say(format!("{name}: {}", text.replace(char::is_control, " "))),
        }
        // A burst of lines comes in one read. This lets the other clients' tasks keep up with it.
        tokio::task::yield_now().await;
    }
    Ok(())
}

/// Passes the room's lines to the client.
#[routine]
fn listen(output: &mut Output, mut lines: Receiver<String>) -> Result<()> {
    loop {
        let line = match lines.recv().await {
            Ok(line) => line,
            Err(RecvError::Lagged(count)) => format!("* you missed {count} lines"),
            Err(RecvError::Closed) => return Ok(()),
        };
        output.send(line).await?;
    }
}

#[routine]
fn say_goodbye(input: &mut Input, output: &mut Output, reason: &str) -> Result<()> {
    output.send(format!("* goodbye: {reason}")).await?;
    output.get_mut().shutdown().await?;
    // Closing a socket with input unread resets it, which could lose the goodbye on its way.
    tokio::io::copy(input.get_mut(), &mut tokio::io::sink()).await?;
    Ok(())
}
