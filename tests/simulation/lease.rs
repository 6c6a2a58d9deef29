//! A store that grants one lease, and nodes that work only while they hold it.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use shajara::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use turmoil::net::{TcpListener, TcpStream};

pub const TERM: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Bug {
    None,
    /// A node works on for as long as a renewal takes. A partition shows it.
    RenewsWithNoDeadline,
    /// The store counts on each holder's `defer!` to release the lease. A crash shows it.
    NeverExpires,
    /// The store takes no lock between its read and its write. An order shows it.
    GrantsWithNoLock,
    /// The store grants a lease that it failed to write. An injected fault shows it.
    IgnoresAFailedWrite,
    /// A node reaches its `defer!` only after the reply. A cancellation shows it.
    DefersTooLate,
}

const ACQUIRE: u8 = 0;
const RELEASE: u8 = 1;

pub struct Store {
    bug: Bug,
    lock: tokio::sync::Mutex<()>,
    /// The holder, and when its lease expires.
    disk: Mutex<Option<(u8, Instant)>>,
}

impl Store {
    pub fn new(bug: Bug) -> Arc<Self> {
        let (lock, disk) = Default::default();
        Arc::new(Self { bug, lock, disk })
    }

    pub fn holder(&self) -> Option<u8> {
        let (holder, expiry) = (*self.disk.lock().unwrap())?;
        (now!() < expiry || self.bug == Bug::NeverExpires).then_some(holder)
    }

    /// Returns whether the request was granted.
    #[routine]
    fn handle(&self, request: u8, node: u8) -> bool {
        let _lock = match self.bug {
            Bug::GrantsWithNoLock => None,
            _ => Some(self.lock.lock().await),
        };
        if self.holder().is_some_and(|holder| holder != node) {
            return false;
        }
        cede!();
        if request == ACQUIRE && shajara::choose(2) == 1 {
            return self.bug == Bug::IgnoresAFailedWrite;
        }
        *self.disk.lock().unwrap() = (request == ACQUIRE).then(|| (node, now!() + TERM));
        true
    }
}

#[routine]
pub async fn serve(store: Arc<Store>) -> io::Result<()> {
    let listener = TcpListener::bind("0.0.0.0:1").await?;
    loop {
        let ((stream, _), store) = (listener.accept().await?, store.clone());
        // A node that hangs up, or is cut off, loses only its own request.
        spawn!(move || _ = timeout!(TERM, answer(stream, &store)));
    }
}

#[routine]
fn answer(mut stream: TcpStream, store: &Store) -> io::Result<()> {
    let (request, node) = (stream.read_u8().await?, stream.read_u8().await?);
    let is_granted = store.handle(request, node).await;
    stream.write_u8(is_granted.into()).await
}

pub struct Node {
    pub id: u8,
    pub bug: Bug,
    /// A store in the same process. Without one, the node calls the host `store`.
    pub store: Option<Arc<Store>>,
}

impl Node {
    #[routine]
    fn ask(&self, request: u8) -> io::Result<bool> {
        if let Some(store) = &self.store {
            let is_granted = store.handle(request, self.id).await;
            cede!(); // The reply is on its way.
            return Ok(is_granted);
        }
        let mut stream = TcpStream::connect("store:1").await?;
        stream.write_all(&[request, self.id]).await?;
        Ok(stream.read_u8().await? == 1)
    }

    #[routine]
    fn ask_until_answered(&self) -> bool {
        loop {
            if let Ok(is_granted) = timeout!(1s, self.ask(ACQUIRE)) {
                return is_granted;
            }
            sleep!(500ms);
        }
    }

    #[routine]
    fn release(&self) {
        // If this fails, the lease expires.
        _ = timeout!(1s, self.ask(RELEASE));
    }

    /// Tries once for the lease, and calls `step` each second while it has it, at most `steps` times.
    #[routine]
    pub fn lead(&self, steps: usize, step: &(dyn Fn() + Sync)) -> Result<()> {
        let (expiry, mut must_release) = (now!() + TERM, self.bug != Bug::DefersTooLate);
        defer!(if must_release {
            self.release().await;
        });
        if !timeout!(1s, self.ask(ACQUIRE)).unwrap_or(false) {
            return Ok(());
        }
        must_release = true;
        race!(self.renew(expiry), || for _ in 0..steps {
            step();
            sleep!(1s);
        })?;
        Ok(())
    }

    /// Renews the lease, and returns before it can have expired.
    #[routine]
    fn renew(&self, mut expiry: Instant) {
        loop {
            sleep!(TERM / 3);
            let asked = now!();
            let deadline = match self.bug {
                Bug::RenewsWithNoDeadline => asked + 1000 * TERM,
                _ => expiry,
            };
            if !timeout!(deadline, self.ask_until_answered()).unwrap_or(false) {
                return;
            }
            expiry = asked + TERM;
        }
    }
}
